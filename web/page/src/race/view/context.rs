//! What the race's views may read.

use crate::build::BuildState;
use crate::race::model::Race;
use crate::race::overview::Overview;

pub(crate) struct Context<'a> {
    pub races: Overview<'a>,
    pub build: &'a BuildState,
    /// The earlier races that lie over the charts, each with its number.
    pub overlaid: &'a [(usize, Race)],
    /// Whether the upcoming races are a lesson's, and not a sweep's.
    pub is_lesson_running: bool,
    pub is_lesson_open: bool,
    /// The name of the last of a lesson's several runs, once the reader's guess has been checked against them.
    pub last_lesson_run: Option<&'a str>,
}

impl Context<'_> {
    /// Returns the race on the page.
    pub(super) fn race(&self) -> Option<&Race> {
        self.races.race.current.as_ref()
    }

    pub(super) fn can_start(&self) -> bool {
        self.races.can_start() && self.build.plan.is_ok()
    }
}
