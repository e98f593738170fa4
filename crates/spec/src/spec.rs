use std::num::NonZeroUsize;

use derby_graph::Shape;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::data::{DataSize, GREY_28, Source, Synthetic};
use crate::document::{Augment, Decay, Document, Optimizer, PerChannel, RateChange, Schedule};
use crate::limits::Limits;
use crate::net::{Entry, Layer, Network};
use crate::{SpecError, json, parse, release_1_layers};

/// A `Spec` is valid in itself. [`Plan`](crate::Plan) checks it against data.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) document: Document,
    pub(crate) network: Network,
    /// Those that it was read under.
    pub(crate) limits: &'static Limits,
    pub(crate) version_1_layers: Vec<release_1_layers::Layer>,
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.document == other.document
    }
}

/// The canonical form.
#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    document: &'a Document,
}

impl Spec {
    /// Reads and checks JSON of any version. Byte order marks, UTF-16, comments and trailing commas are accepted.
    pub fn read(text: impl AsRef<[u8]>) -> Result<Self, SpecError> {
        Self::read_within(text.as_ref(), &Limits::LATEST)
    }

    pub(crate) fn read_within(text: &[u8], limits: &'static Limits) -> Result<Self, SpecError> {
        Self::check(parse::document(&json::read(text)?, limits)?, limits)
    }

    pub(crate) fn check(document: Document, limits: &'static Limits) -> Result<Self, SpecError> {
        let network = Network::check(&document.layers, input_shape(&document)?, limits)?;
        let mut spec = Self { document, network, limits, version_1_layers: Vec::new() };
        if spec.version() == 1 {
            spec.version_1_layers = release_1_layers::version_1_layers(spec.net());
        }
        Ok(spec)
    }

    /// Returns the oldest version that can say all that this spec says.
    pub fn version(&self) -> u32 {
        self.version_of(&self.document)
    }

    /// `document` has the same net as the spec's own.
    fn version_of(&self, document: &Document) -> u32 {
        let Document { data, schedule, .. } = document;
        let limits = Limits::VERSION_1;
        let is_plain = |entry: &Entry| entry.name.is_none() && release_1_layers::version_1_kind(entry.kind).is_some();
        let is_version_1 = data.synthetic.is_none()
            && data.shape() == GREY_28
            && data.size().is_none_or(|size| limits.admit(size))
            && document.augment == Augment::default()
            && document.layers.iter().all(is_plain)
            && document.label_smoothing == 0.0
            && document.rate_changes.is_empty()
            && schedule.decay != Decay::Linear
            && (schedule.decay == Decay::Cosine || schedule.warmup_steps() == 0)
            && self.network.layers.len() <= limits.layers
            && self.network.parameters <= limits.parameters
            && self.network.activation_bytes <= limits.sample_bytes;
        if is_version_1 { 1 } else { 2 }
    }

    fn canonical<'a>(&self, document: &'a Document) -> Versioned<'a> {
        Versioned { version: self.version_of(document), document }
    }

    /// Returns the JSON of a file, read as [`Spec::read`] reads it, but not yet checked as a spec.
    pub fn read_json(text: impl AsRef<[u8]>) -> Result<serde_json::Value, SpecError> {
        json::read(text.as_ref())
    }

    /// Returns compact JSON with every default filled in, which parses back to an equal spec.
    pub fn to_json(&self) -> String {
        to_json(self.canonical(&self.document))
    }

    /// Returns the same as a JSON value, to put inside a message.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::to_value(self.canonical(&self.document)).expect("a document holds only strings and finite numbers")
    }

    /// Returns SHA-256 in hex of everything that affects the run, which is all but its name and its layers' names.
    pub fn digest(&self) -> String {
        let mut nameless = Document { name: None, ..self.document.clone() };
        nameless.layers.iter_mut().for_each(Entry::remove_names);
        hex::encode(Sha256::digest(to_json(self.canonical(&nameless))))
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

    /// Returns every layer, depth first. A layer's index here is its number in the random keys and in [`Weights`](crate::Weights).
    #[doc(hidden)]
    pub fn net(&self) -> &[Layer] {
        &self.network.layers
    }

    #[doc(hidden)]
    pub fn synthetic(&self) -> Option<Synthetic> {
        self.document.data.synthetic
    }

    /// Returns the size of the data set, unless that is known by its name alone.
    pub(crate) fn data_size(&self) -> Option<DataSize> {
        self.document.data.size()
    }

    /// Returns the shape of the data set's images.
    #[doc(hidden)]
    pub fn image_shape(&self) -> Shape {
        let [channels, rows, columns] = self.document.data.shape();
        Shape::image(channels, rows, columns)
    }

    /// Returns the shape of the window through which the net sees them.
    #[doc(hidden)]
    pub fn input_shape(&self) -> Shape {
        self.network.layers[0].input
    }

    /// Returns a channel's `data.mean` and `data.std`.
    #[doc(hidden)]
    pub fn normalisation(&self, channel: usize) -> [f64; 2] {
        [self.document.data.mean.of(channel), self.document.data.std.of(channel)]
    }

    #[doc(hidden)]
    pub fn augment(&self) -> Augment {
        self.document.augment
    }

    #[doc(hidden)]
    pub fn rate_changes(&self) -> &[RateChange] {
        &self.document.rate_changes
    }

    /// Returns the bytes of one sample's layer outputs and padded inputs, as float32.
    #[doc(hidden)]
    pub fn activation_bytes(&self) -> u64 {
        self.network.activation_bytes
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

    /// Counts the multiplications and additions with weights in one sample's forward pass.
    pub fn flops(&self) -> u64 {
        self.net().iter().map(Layer::flops).sum()
    }

    /// Returns the net's input for each byte of one channel.
    pub(crate) fn channel_values(&self, channel: usize) -> [f32; 256] {
        let [mean, std] = self.normalisation(channel);
        std::array::from_fn(|byte| ((byte as f64 / 255.0 - mean) / std) as f32)
    }

    /// Returns the same spec on a user's data set. It fails if the net does not fit the set's images.
    pub fn on_source(mut self, name: &str, source: Source) -> Result<Self, SpecError> {
        let data = &mut self.document.data;
        (data.dataset, data.source, data.synthetic) = (name.trim().to_lowercase(), Some(source), None);
        Self::check(self.document, self.limits)
    }

    /// Returns the same spec on only the first samples of its data; `None` means all.
    pub fn with_limits(mut self, train: Option<NonZeroUsize>, test: Option<NonZeroUsize>) -> Self {
        let within_range = |limit: NonZeroUsize| limit.get().min(u32::MAX as usize);
        self.document.data.train_limit = train.map(within_range);
        self.document.data.test_limit = test.map(within_range);
        self
    }
}

/// Checks the fields that depend on the images' shape, and returns that of the net's input.
fn input_shape(document: &Document) -> Result<Shape, SpecError> {
    let [channels, rows, columns] = document.data.shape();
    let image = Shape::image(channels, rows, columns);
    for (name, field) in [("mean", &document.data.mean), ("std", &document.data.std)] {
        if let PerChannel::Each(values) = field
            && values.len() != channels
        {
            let count = values.len();
            let problem = format!(
                "`{name}` has {count} numbers, and the images are {image}; use one for each channel, or a single number"
            );
            return Err(SpecError::new("data", problem));
        }
    }
    let Augment { crop, pad, .. } = document.augment;
    let most = rows.min(columns) + 2 * pad;
    match crop {
        None => Ok(image),
        Some(side) if side <= most => Ok(Shape::image(channels, side, side)),
        Some(side) => Err(SpecError::new(
            "augment",
            format!(
                "`crop` is {side}, and the images are {image} with a `pad` of {pad}; use {most} or less, or more padding"
            ),
        )),
    }
}

fn to_json(canonical: Versioned) -> String {
    serde_json::to_string(&canonical).expect("a document holds only strings and finite numbers")
}
