//! Which net is on the first screen, at which moment, and what the studio has seen of it.

use derby_spec::Plan;
use derby_spec::net::{Layer, LayerKind};
use derby_studio::{Gallery, Look, Scene, Subject};

use super::timeline::{self, Moment, Playhead};
use crate::race::{Lane, Race};
use crate::shell::Loadable;

/// The net on the screen.
pub(super) struct Net {
    pub plan: Plan,
    pub subject: Subject,
    /// Whether it is the race's. Otherwise it is the editor's, which has not trained.
    pub is_raced: bool,
}

#[derive(Default)]
pub(crate) struct StageState {
    /// Whether the full table, the choice of lanes and the agents are shown.
    pub shows_details: bool,
    pub(super) net: Option<Net>,
    /// The number of nets so far.
    pub(super) revision: usize,

    /// The race that is followed: its number, and its ID if it is from the history.
    pub(super) race: Option<(usize, String)>,
    pub(super) was_replaying: bool,
    /// The steps that all lanes together had taken, while the race is paused.
    pub(super) paused_at: Option<usize>,
    /// The index of the watched lane.
    pub(super) lane: usize,
    pub(super) is_lane_chosen: bool,
    pub(super) playhead: Playhead,
    /// Whether the playback has leapt to the present, to spare a lane.
    pub(super) owes_playback: bool,
    /// Whether a tick is on its way.
    pub(super) is_ticking: bool,
    /// Whether a lane is timed on all of this machine's cores, and how long the next scene then has to wait.
    pub(super) spares_cores: bool,
    pub(super) rest_ms: u64,

    /// MNIST's first test images, which come with the page.
    pub(super) mnist: Gallery,
    pub(super) gallery: Loadable<Gallery>,
    /// The test image that feeds the diagram, in place of the pad.
    pub(super) sample: Option<usize>,
    /// The paths of the layer that is open, the one that is pointed at, and the one whose offers are shown.
    pub(super) opened: Option<String>,
    pub(super) pointed: Option<String>,
    pub(super) offering: Option<String>,

    /// The latest look at this net that the studio was asked for.
    pub(super) asked: Option<Look>,
    /// Whether the studio is at work on a look. It takes one at a time, and then the latest.
    pub(super) is_looking: bool,
    pub(super) scene: Option<Scene>,
    /// The step of the scene, and that of the look that was asked for.
    pub(super) scene_step: usize,
    pub(super) asked_step: usize,
    pub(super) problem: Option<String>,
}

/// A lane's moments, and the one that is shown.
pub(super) struct Timeline<'a> {
    pub race: &'a Race,
    pub lane: &'a Lane,
    pub moments: Vec<Moment<'a>>,
    pub index: usize,
}

impl<'a> Timeline<'a> {
    pub(super) fn now(&self) -> Moment<'a> {
        self.moments[self.index]
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.index + 1 == self.moments.len()
    }
}

impl StageState {
    pub(crate) fn show_mnist(&mut self, gallery: Gallery) {
        self.mnist = gallery;
    }

    /// Has the pad or the user's picture feed the diagram again.
    pub(crate) fn feed_from_pad(&mut self) {
        self.sample = None;
    }

    /// Tries again what has failed, since what was missing may have come, such as an agent or a data set.
    pub(crate) fn retry_failures(&mut self) {
        if matches!(self.gallery, Loadable::Failed(_)) {
            self.gallery = Loadable::Idle;
            self.asked = None;
        }
        if self.problem.take().is_some() {
            self.asked = None;
        }
    }

    /// Returns the step that the screen has been taken to, unless it shows the present.
    pub(crate) fn earlier_step(&self, race: Option<&Race>) -> Option<usize> {
        self.timeline(race).filter(|timeline| !timeline.is_at_end()).map(|timeline| timeline.now().step)
    }

    /// Returns that step if the user has chosen it, and it is not just passing in the playback.
    pub(crate) fn held_step(&self, race: Option<&Race>) -> Option<usize> {
        self.earlier_step(race.filter(|_| matches!(self.playhead, Playhead::Held(_))))
    }

    /// Returns the watched lane's moments, unless the net on the screen is not the race's.
    pub(super) fn timeline<'a>(&self, race: Option<&'a Race>) -> Option<Timeline<'a>> {
        let race = race.filter(|_| self.net.as_ref().is_some_and(|net| net.is_raced))?;
        let lane = race.lanes.get(self.lane)?;
        let moments = timeline::moments(race, lane);
        Some(Timeline { race, lane, index: self.playhead.index(moments.len()), moments })
    }

    pub(super) fn is_resting(&self) -> bool {
        self.spares_cores && self.rest_ms > 0
    }

    /// Returns the open layer, with its number.
    pub(super) fn opened_layer(&self) -> Option<(usize, &Layer)> {
        let path = self.opened.as_ref()?;
        self.net.as_ref()?.plan.spec().net().iter().enumerate().find(|(_, layer)| layer.path == *path)
    }

    /// Returns the first layer with weights, if those can be drawn as pictures, with its number.
    pub(super) fn first_filtering_layer(&self) -> Option<(usize, &Layer)> {
        let mut layers = self.net.as_ref()?.plan.spec().net().iter().enumerate();
        layers.find(|(_, layer)| matches!(layer.kind, LayerKind::Conv2d { .. } | LayerKind::Linear { .. }))
    }

    /// Returns the test images to show.
    pub(super) fn test_images(&self) -> Option<&Gallery> {
        let spec = self.net.as_ref()?.plan.spec();
        match &self.gallery {
            Loadable::Loaded(gallery) => Some(gallery),
            _ => (spec.source().is_none() && spec.synthetic().is_none()).then_some(&self.mnist),
        }
    }
}
