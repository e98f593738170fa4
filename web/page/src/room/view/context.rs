//! What the room's views may read of the rest of the page.

use derby_protocol::catalogue::Catalogue;

use crate::build::BuildState;
use crate::lessons::LessonsState;
use crate::race::Overview;

pub(crate) struct Context<'a> {
    pub catalogue: &'a Catalogue,
    pub build: &'a BuildState,
    pub races: Overview<'a>,
    pub lessons: &'a LessonsState,
}
