//! Release 1's view of a spec, which knows only version 1: a list of layers on 28×28 grey images.
//!
//! These items are kept for programs that were written against them. Nothing in the product calls them.

use crate::error::WHOLE_SPEC;
use crate::limits::Limits;
use crate::release_1_layers::{Layer, version_1_layers};
use crate::{Source, Spec, SpecError, net};

/// [`Spec::parse`] reads specs up to this version.
pub const VERSION: u32 = 1;

impl Spec {
    /// Reads and checks a spec of version 1, as [`Spec::read`] does, and refuses any other.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, SpecError> {
        let spec = Self::read_within(text.as_ref(), &Limits::VERSION_1)?;
        match spec.version() {
            VERSION => Ok(spec),
            needed => Err(SpecError::new(
                WHOLE_SPEC,
                format!("it needs version {needed}, and `Spec::parse` reads up to {VERSION}; upgrade to `Spec::read`"),
            )),
        }
    }

    /// Gives an editor the shapes of these `layers`, up to the first that is wrong or needs version 2.
    pub fn outline(layers: &[serde_json::Value]) -> Vec<Layer> {
        version_1_layers(&net::outline_within(layers, derby_graph::Shape::image(1, 28, 28), &Limits::VERSION_1))
    }

    /// Returns the layers of a version 1 spec. Any other has none in this form.
    pub fn layers(&self) -> &[Layer] {
        &self.version_1_layers
    }

    /// Returns the net's input for each pixel byte of the first channel.
    pub fn pixel_values(&self) -> [f32; 256] {
        self.channel_values(0)
    }

    /// Returns the same spec on a user's data set, whose images are taken to have the shape that the spec's have.
    pub fn with_source(mut self, name: &str, mut source: Source) -> Self {
        let data = &mut self.document.data;
        source.shape = data.shape();
        (data.dataset, data.source, data.synthetic) = (name.trim().to_lowercase(), Some(source), None);
        self
    }
}
