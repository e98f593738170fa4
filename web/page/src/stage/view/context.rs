//! What the first screen's views may read, and where their actions go.

use derby_spec::Spec;
use yew::prelude::*;

use crate::build::{BuildAction, BuildState};
use crate::data::{ClassNames, DataState};
use crate::inspect::{InspectAction, InspectState};
use crate::race::{Overview, RaceAction};
use crate::shell::Locks;
use crate::stage::action::StageAction;
use crate::stage::state::{StageState, Timeline};

pub(crate) struct Context<'a> {
    pub stage: &'a StageState,
    pub races: Overview<'a>,
    pub build: &'a BuildState,
    pub data: &'a DataState,
    pub inspect: &'a InspectState,
    pub locks: Locks,
    pub send: Senders,
}

pub(crate) struct Senders {
    pub stage: Callback<StageAction>,
    pub race: Callback<RaceAction>,
    pub build: Callback<BuildAction>,
    pub inspect: Callback<InspectAction>,
    /// It takes the change of the file input for a picture.
    pub picture: Callback<Event>,
}

impl<'a> Context<'a> {
    pub(super) fn spec(&self) -> Option<&'a Spec> {
        self.stage.net.as_ref().map(|net| net.plan.spec())
    }

    pub(super) fn timeline(&self) -> Option<Timeline<'a>> {
        self.stage.timeline(self.races.race.current.as_ref())
    }

    pub(super) fn class_names(&self) -> ClassNames<'a> {
        self.spec().map(|spec| self.data.class_names(spec)).unwrap_or_default()
    }

    /// Returns the time on the race clock that the screen has been taken to, unless it shows the present.
    pub(crate) fn earlier_seconds(&self) -> Option<f64> {
        self.timeline().filter(|timeline| !timeline.is_at_end()).map(|timeline| timeline.now().seconds)
    }
}
