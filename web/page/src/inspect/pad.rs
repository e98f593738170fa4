//! What the user gives the nets to read: a drawing, or a picture in its place.

use derby_spec::Spec;
use derby_spec::net::Shape;
use derby_studio::{Answer, FileQuestion, Question, Target};

use crate::shell::{Attachment, Effect, Shell};
use crate::ui::drawing::{Drawing, Point};

/// A 3, which the pad holds until the user draws.
const EXAMPLE: [Point; 17] = [
    [8.5, 7.2],
    [10.5, 5.6],
    [13.2, 4.9],
    [16.0, 5.3],
    [17.9, 6.9],
    [18.2, 9.0],
    [17.0, 11.1],
    [14.8, 12.6],
    [12.2, 13.3],
    [15.4, 13.6],
    [18.0, 14.9],
    [19.3, 17.2],
    [18.9, 19.8],
    [16.8, 21.9],
    [13.7, 22.9],
    [10.4, 22.7],
    [7.9, 21.2],
];

/// The user's picture, whose file `io` holds.
#[derive(Default)]
pub(super) struct Picture {
    /// What it was last to be prepared for.
    target: Option<Target>,
    image: Option<Vec<u8>>,
}

pub(crate) struct PadState {
    pub drawing: Drawing,
    /// Whether the drawing is still the page's own, which the first stroke replaces.
    is_example: bool,
    pub(super) picture: Option<Picture>,
}

impl Default for PadState {
    fn default() -> Self {
        Self { drawing: Drawing { strokes: vec![EXAMPLE.into()], is_raw: false }, is_example: true, picture: None }
    }
}

impl PadState {
    /// Says whether a net for images of this shape can read a drawing.
    pub(crate) fn fits(&self, shape: Shape) -> bool {
        shape == Shape::image(1, 28, 28)
    }

    /// Says whether such a net is given the drawing, and no picture.
    pub(crate) fn is_drawn_on(&self, shape: Shape) -> bool {
        self.fits(shape) && self.picture.is_none()
    }

    /// Returns the drawing or the picture as an image for this net.
    pub(crate) fn image(&self, spec: &Spec) -> Option<Vec<u8>> {
        match &self.picture {
            None => self.drawing.image().filter(|_| self.fits(spec.image_shape())).map(Vec::from),
            Some(picture) => picture.image.clone().filter(|_| picture.target == Some(Target::of(spec))),
        }
    }

    /// Has the picture prepared for this net, unless it is.
    pub(crate) fn ask_for_picture(&mut self, spec: &Spec, shell: &mut Shell) {
        let target = Target::of(spec);
        if let Some(picture) = self.picture.as_mut().filter(|picture| picture.target != Some(target)) {
            *picture = Picture { target: Some(target), image: None };
            shell.effects.push(Effect::Ask(Question::File(FileQuestion::Prepare(target)), Attachment::Picked));
        }
    }

    pub(super) fn receive_picture(&mut self, target: Target, answer: Result<Answer, String>, shell: &mut Shell) {
        let Some(picture) = self.picture.as_mut().filter(|picture| picture.target == Some(target)) else { return };
        if let Ok(Answer::Prepared(image)) = answer {
            picture.image = Some(image);
        } else {
            self.picture = None;
            shell.complain(format!("The picture cannot be read: {}.", answer.err().unwrap_or_default()));
        }
    }

    pub(super) fn add(&mut self, point: Point, is_first: bool) {
        if self.is_example || self.picture.is_some() {
            self.wipe();
        }
        self.drawing.add(point, is_first);
    }

    pub(super) fn wipe(&mut self) {
        self.drawing.strokes.clear();
        self.is_example = false;
        self.picture = None;
    }
}
