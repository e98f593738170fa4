use std::num::NonZeroUsize;

use sha2::{Digest, Sha256};

use crate::document::Document;
use crate::network::Network;
use crate::{Layer, Optimizer, Schedule, Source, SpecError, json, parse};

/// A `Spec` is valid in itself. [`Plan`](crate::Plan) checks it against data.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub(crate) document: Document,
    pub(crate) network: Network,
}

impl Spec {
    /// Reads and checks JSON. Byte order marks, UTF-16, comments and trailing commas are accepted.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, SpecError> {
        let document = parse::document(&json::read(text.as_ref())?)?;
        Ok(Self { network: Network::check(&document.layers)?, document })
    }

    /// Returns the JSON of a file, read as [`Spec::parse`] reads it, but not yet checked as a spec.
    pub fn read_json(text: impl AsRef<[u8]>) -> Result<serde_json::Value, SpecError> {
        json::read(text.as_ref())
    }

    /// Gives an editor the shapes of these `layers`, up to the first that is wrong.
    pub fn outline(layers: &[serde_json::Value]) -> Vec<Layer> {
        Network::as_far_as_sound(layers.iter().enumerate().map_while(|(index, layer)| parse::layer(index, layer).ok()))
    }

    /// Returns compact JSON with every default filled in, which parses back to an equal spec.
    pub fn to_json(&self) -> String {
        to_json(&self.document)
    }

    /// Returns the same as a JSON value, to put inside a message.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::to_value(&self.document).expect("a document holds only strings and finite numbers")
    }

    /// Returns SHA-256 in hex of everything that affects the run, which is all but the name.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(to_json(&Document { name: None, ..self.document.clone() })))
    }

    pub fn name(&self) -> Option<&str> {
        self.document.name.as_deref()
    }

    pub fn seed(&self) -> u32 {
        self.document.seed
    }

    pub fn dataset(&self) -> &str {
        &self.document.data.dataset
    }

    /// Returns the user's data set, or `None` for a set that is known by its name alone.
    pub fn source(&self) -> Option<&Source> {
        self.document.data.source.as_ref()
    }

    /// Returns the digest of the [bytes](crate::Weights::to_bytes) of the weights to start from, in place of the seeded ones.
    pub fn init(&self) -> Option<&str> {
        self.document.init.as_deref()
    }

    /// Returns the digests of what a host needs beside the spec.
    pub fn blobs(&self) -> impl Iterator<Item = &str> {
        self.source().map(|source| source.digest.as_str()).into_iter().chain(self.init())
    }

    pub fn layers(&self) -> &[Layer] {
        &self.network.layers
    }

    pub fn optimizer(&self) -> Optimizer {
        self.document.optimizer
    }

    #[doc(hidden)]
    pub fn schedule(&self) -> &Schedule {
        &self.document.schedule
    }

    pub fn epochs(&self) -> usize {
        self.document.epochs
    }

    pub fn target_accuracy(&self) -> Option<f64> {
        self.document.target_accuracy
    }

    pub fn parameters(&self) -> u64 {
        self.network.parameters
    }

    /// Returns the sum of [`Layer::flops`].
    pub fn flops(&self) -> u64 {
        self.layers().iter().map(Layer::flops).sum()
    }

    /// Returns the net's input for each pixel byte.
    pub fn pixel_values(&self) -> [f32; 256] {
        let data = &self.document.data;
        std::array::from_fn(|byte| ((byte as f64 / 255.0 - data.mean) / data.std) as f32)
    }

    /// Returns the same spec on a user's data set.
    pub fn with_source(mut self, name: &str, source: Source) -> Self {
        (self.document.data.dataset, self.document.data.source) = (name.trim().to_lowercase(), Some(source));
        self
    }

    /// Returns the same spec on only the first samples of its data; `None` means all.
    pub fn with_limits(mut self, train: Option<NonZeroUsize>, test: Option<NonZeroUsize>) -> Self {
        let within_range = |limit: NonZeroUsize| limit.get().min(u32::MAX as usize);
        self.document.data.train_limit = train.map(within_range);
        self.document.data.test_limit = test.map(within_range);
        self
    }
}

fn to_json(document: &Document) -> String {
    serde_json::to_string(document).expect("a document holds only strings and finite numbers")
}
