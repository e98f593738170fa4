//! What Markdown's images stand for in a lesson: pictures, and the page's live views.

use std::path::Path;

use derby_protocol::catalogue::{LiveView, Picture, Prose};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error;

use super::pictures::Pictures;

const MOST_PICTURES: usize = 20;

/// The figures of one lesson, while its text is read.
pub(super) struct Figures<'a> {
    /// The lesson's folder. A built-in lesson has none.
    folder: Option<&'a Path>,
    pictures: &'a mut Pictures,
    pictures_shown: usize,
    /// The live views that the lesson has so far.
    pub views: Vec<LiveView>,
    /// Why some figures are left out.
    pub problems: Vec<String>,
}

impl<'a> Figures<'a> {
    pub(super) fn new(folder: Option<&'a Path>, pictures: &'a mut Pictures) -> Self {
        Self { folder, pictures, pictures_shown: 0, views: Vec::new(), problems: Vec::new() }
    }

    /// Returns the figure for `![text](address "title")`, or else notes why there is none.
    pub(super) fn add(&mut self, text: &str, address: &str, title: &str) -> Option<Prose> {
        let figure = match address.strip_prefix("live:") {
            Some(name) => LiveView::deserialize(name.into_deserializer())
                .map_err(|error: Error| format!("{:.400}", error.to_string()))
                .and_then(|view| self.add_view(view))
                .map(|view| Prose::Live(view, text.into())),
            None => self.add_picture(text, address, title).map(Prose::Picture),
        };
        figure.map_err(|problem| self.problems.push(format!("{address:.80}: {problem}"))).ok()
    }

    /// Notes a live view. A second one of its kind would only mirror the first.
    pub(super) fn add_view(&mut self, view: LiveView) -> Result<LiveView, String> {
        if self.views.contains(&view) {
            return Err("the lesson has that view twice; show it once, under `watch` or in the text".into());
        }
        self.views.push(view);
        Ok(view)
    }

    fn add_picture(&mut self, alt: &str, path: &str, caption: &str) -> Result<Picture, String> {
        if alt.is_empty() {
            return Err("it has no alt text; say what it shows, between the square brackets".into());
        }
        if self.pictures_shown == MOST_PICTURES {
            return Err(format!("a lesson may have {MOST_PICTURES} pictures; split the lesson in two"));
        }
        let picture = self.pictures.add(self.folder, path)?;
        self.pictures_shown += 1;
        Ok(Picture { alt: alt.into(), caption: caption.into(), ..picture })
    }
}
