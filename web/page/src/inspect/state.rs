//! The models that can be looked into, and what the studio has answered about them.

use derby_spec::Spec;
use derby_spec::net::Shape;
use derby_studio::{Confusion, Reading, Sheet, Specimen};

use super::pad::PadState;
use crate::shell::Loadable;

/// What stands for the digest of the weights that a spec's seed gives.
pub(super) const FIRST_WEIGHTS: &str = "first";

/// A net with its weights.
pub(crate) struct Model {
    /// The name of its lane, or of whatever else it came from.
    pub name: String,
    /// The number that picks its colour.
    pub index: usize,
    /// The digest of its weights.
    pub digest: String,
    /// The steps that it had taken, unless it is a finished lane's last or the user's.
    pub step: Option<usize>,
    /// Whether its lane was stopped at that step.
    pub is_stopped: bool,
    pub(super) spec: Spec,
    /// The address of the agent that has its weights.
    pub(super) agent: Option<String>,
    /// Pictures of its filters, which arrive when the studio has loaded it.
    pub(super) filters: Loadable<Vec<Sheet>>,
}

impl Model {
    /// Says whether it reads the pad's grey 28×28. Any other net is given a picture.
    pub(crate) fn reads_drawings(&self) -> bool {
        self.spec.image_shape() == Shape::image(1, 28, 28)
    }
}

#[derive(Default)]
pub(crate) struct InspectState {
    pub(super) models: Vec<Model>,
    /// The index of the model that the user is looking into.
    pub(super) chosen: usize,
    pub pad: PadState,
    /// What the models make of the drawing or the picture.
    pub(super) reading: Option<Reading>,
    pub(super) confusion: Loadable<Confusion>,
    /// The label and the prediction whose images are shown.
    pub(super) cell: Option<[usize; 2]>,
    pub(super) specimens: Loadable<Vec<Specimen>>,
    /// Whether the studio is reading a drawing. It reads one at a time, and then the latest.
    pub(super) is_reading: bool,
    /// Whether the studio has been given the drawing as it is now.
    pub(super) is_read: bool,
}

impl InspectState {
    /// Returns the model that the user is looking into.
    pub(crate) fn model(&self) -> Option<&Model> {
        self.models.get(self.chosen)
    }

    /// Returns the drawing or the picture, whichever that model reads, as an image of its set.
    pub(super) fn image(&self) -> Option<Vec<u8>> {
        self.pad.image(&self.model()?.spec)
    }

    /// Tries again whatever has failed, since what was missing may have come, such as an agent or a data set.
    pub(crate) fn retry_failures(&mut self) {
        let has_failed = |model: &Model| matches!(model.filters, Loadable::Failed(_));
        if self.models.iter().any(has_failed) || matches!(self.confusion, Loadable::Failed(_)) {
            self.retry();
        }
    }

    pub(super) fn retry(&mut self) {
        self.models.iter_mut().for_each(|model| model.filters = Loadable::Idle);
        self.choose(self.chosen);
    }

    pub(super) fn choose(&mut self, index: usize) {
        self.chosen = index;
        self.confusion = Loadable::Idle;
        self.cell = None;
        self.specimens = Loadable::Idle;
        self.is_read = false;
    }
}
