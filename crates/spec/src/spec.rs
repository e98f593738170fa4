use std::num::NonZeroUsize;

use sha2::{Digest, Sha256};

use crate::document::Document;
use crate::network::Network;
use crate::{Layer, Optimizer, SpecError, json, parse};

/// A spec that is valid in itself. [`Plan`](crate::Plan) checks it against data.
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

    /// Compact JSON with every default filled in, which parses back to an equal spec.
    pub fn to_json(&self) -> String {
        to_json(&self.document)
    }

    /// The same as a JSON value, to put inside a message.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::to_value(&self.document).expect("a document holds only strings and finite numbers")
    }

    /// SHA-256 in hex of everything that affects the run, which is all but the name.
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

    pub fn layers(&self) -> &[Layer] {
        &self.network.layers
    }

    pub fn optimizer(&self) -> Optimizer {
        self.document.optimizer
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

    /// The sum of [`Layer::flops`].
    pub fn flops(&self) -> u64 {
        self.layers().iter().map(Layer::flops).sum()
    }

    /// The net's input for each pixel byte.
    pub fn pixel_values(&self) -> [f32; 256] {
        let data = &self.document.data;
        std::array::from_fn(|byte| ((byte as f64 / 255.0 - data.mean) / data.std) as f32)
    }

    /// The same spec on only the first samples of its data; `None` means all.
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
