//! The classes and their pictures.

use std::rc::Rc;

use derby_spec::net::Shape;
use serde::{Deserialize, Serialize};

use crate::shell::Loadable;
use crate::ui::drawing::Drawing;

pub(super) const MOST_CLASSES: usize = 12;
pub(super) const MOST_PICTURES: usize = 200;

/// One picture in this many is for the test, so a class needs at least as many.
pub(super) const TEST_SHARE: usize = 5;

/// An ID is a number that rises, above this many bits which tell one page's IDs from another's.
const PAGE_BITS: u32 = 20;

/// Where pictures come from. Each medium has classes of its own, since their images differ in shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Medium {
    Camera,
    Pad,
}

impl Medium {
    pub(crate) fn shape(self) -> Shape {
        match self {
            Self::Camera => Shape::image(3, 48, 48),
            Self::Pad => Shape::image(1, 28, 28),
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Camera => "picture",
            Self::Pad => "drawing",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Picture {
    pub id: u64,
    /// They are `[channel, row, column]`.
    pub pixels: Rc<[u8]>,
}

impl PartialEq for Picture {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Class {
    pub id: u64,
    pub medium: Medium,
    pub name: String,
    /// The oldest come first.
    pub pictures: Vec<Picture>,
}

#[derive(Default)]
pub(crate) struct Collection {
    /// The medium whose classes are in view.
    pub(in crate::data) open: Option<Medium>,
    /// The classes of both media, the oldest first.
    pub(super) classes: Vec<Class>,
    pub(super) stored: Loadable<()>,
    pub(super) has_webcam: bool,
    pub(super) camera: Loadable<()>,
    /// The class that is being recorded into.
    pub(super) recording: Option<u64>,
    /// The number of recordings so far, by which the timer of an earlier one is ignored.
    pub(super) recordings: usize,
    pub(super) drawing: Drawing,
    /// What was last removed: a class with the pictures that it has lost.
    pub(super) removed: Option<Class>,
    pub(in crate::data) is_packing: bool,
    pub(super) latest_id: u64,
    page: u64,
}

impl Collection {
    pub(in crate::data) fn new(session: &str, has_webcam: bool) -> Self {
        let page = u64::from_str_radix(session, 16).unwrap_or_default() % (1 << PAGE_BITS);
        Self { has_webcam, page, ..Self::default() }
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.latest_id = ((self.latest_id >> PAGE_BITS) + 1) << PAGE_BITS | self.page;
        self.latest_id
    }

    pub(super) fn of(&self, medium: Medium) -> impl Iterator<Item = &Class> + Clone {
        self.classes.iter().filter(move |class| class.medium == medium)
    }

    pub(super) fn class_mut(&mut self, id: u64) -> Option<&mut Class> {
        self.classes.iter_mut().find(|class| class.id == id)
    }

    /// Says what a medium's classes still need before a net can train on them. Empty classes are left out.
    pub(super) fn lack(&self, medium: Medium) -> Option<String> {
        let filled = self.of(medium).filter(|class| !class.pictures.is_empty());
        let noun = medium.noun();
        match filled.clone().find(|class| class.pictures.len() < TEST_SHARE) {
            _ if filled.count() < 2 => Some(format!("Give two classes at least {TEST_SHARE} {noun}s each.")),
            Some(class) => Some(format!("“{}” needs at least {TEST_SHARE} {noun}s.", class.name)),
            None => None,
        }
    }
}
