//! `catalogue.json`, beside the page: what its host has to offer besides the built files.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Device;
use crate::lab::Topic;

/// This is the catalogue's file name.
pub const FILE: &str = "catalogue.json";

/// Lists the lessons and recordings of the page's host, and says what kind of host it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Catalogue {
    /// The host is an agent, and not a static site.
    pub agent: bool,
    /// The host has a room to join.
    pub workshop: bool,
    pub lessons: Vec<Lesson>,
    /// These say why some lessons' files cannot be used.
    pub problems: Vec<String>,
    pub recordings: Vec<Recording>,
    /// A static site has these data sets. An agent lists its own only to those who have a token.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<crate::OfferedSet>,
    /// These say why some pictures are left out of lessons that can still be used.
    #[doc(hidden)]
    pub warnings: Vec<String>,
}

/// Describes a real run that was recorded, for a visitor who has nothing to race against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recording {
    pub spec_digest: String,
    pub device: Device,
    /// This is the URL of a JSON array of its events.
    pub url: String,
}

/// Holds one lesson: its text, what it runs, and its question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Lesson {
    pub id: String,
    pub title: String,
    pub goal: String,
    /// These are each run's name and spec. There is at least one.
    pub runs: Vec<(String, Value)>,
    /// This is what the lesson measures, in place of training the runs.
    pub lab: Option<Topic>,
    pub lanes: Option<Vec<String>>,
    pub lock: Vec<Part>,
    pub hide: Vec<Part>,
    pub guess: Guess,
    pub introduction: Vec<Prose>,
    /// This is shown after the check.
    pub explanation: Vec<Prose>,
    /// These views stand beside the button that runs the lesson.
    #[doc(hidden)]
    pub watch: Vec<LiveView>,
    /// This says whether the charts of the loss have a log scale. Without it they stay as they are.
    #[doc(hidden)]
    pub log_scale: Option<bool>,
}

impl Lesson {
    /// Returns the texts of the choices that the learner can guess among.
    #[doc(hidden)]
    pub fn choices(&self) -> Vec<&str> {
        match self.guess.pick {
            Some(_) => self.runs.iter().map(|(name, _)| &**name).collect(),
            None => self.guess.choices.iter().map(|band| &*band.text).collect(),
        }
    }
}

/// Names one of the page's own views, which a lesson can hold.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LiveView {
    /// This shows test images, with the net's guesses.
    Guesses,
    /// This is the test accuracy as one large figure.
    Accuracy,
    /// This shows the net with its feature maps.
    Diagram,
    /// This is the drawing pad, with the net's answer.
    Pad,
    /// This shows the first convolution's kernel as it slides over its input.
    Kernel,
    Filters,
    Track,
    Mistakes,
    /// This is the preview of augmentation.
    Augmentation,
    /// This charts the training loss.
    LossChart,
    AccuracyChart,
    /// This charts the test loss beside the training loss.
    TestLossChart,
    SpeedChart,
    /// This shows the device lab's matrix products.
    Lab,
    /// This lets the reader share one matrix product between two devices.
    Split,
}

/// Describes a picture in a lesson.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Picture {
    /// This names a file beside the page.
    pub url: String,
    /// This stands in for the picture, for whoever cannot see it.
    pub alt: String,
    pub caption: String,
    /// These are its width and its height, in pixels.
    pub size: Option<[u32; 2]>,
    /// It has colours of its own for a dark page. Any other picture is shown on white.
    pub has_dark_mode: bool,
}

/// Names a group of controls that a lesson or a link can lock or hide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    Layers,
    Optimizer,
    Schedule,
    Batch,
    Epochs,
    Data,
    Lanes,
    Agents,
    History,
    Lab,
}

/// Asks the learner to predict a result. It has either `pick` or `choices`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Guess {
    pub question: String,
    pub measure: Measure,
    /// If this is set, the choices are the runs.
    pub pick: Option<Pick>,
    #[serde(default)]
    pub choices: Vec<Band>,
}

/// Names the figure that a guess is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    #[default]
    Accuracy,
    TestLoss,
    Seconds,
    ImagesPerSecond,
    /// This is the first run's time for a step, over the last run's.
    StepRatio,
    /// This is the matrix side from which a GPU beats the CPU, copies included.
    Crossover,
}

/// Says which run is the right answer to a guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pick {
    Highest,
    Lowest,
}

/// Holds one answer to a guess. The right one is the first whose `below` is over the figure, or is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Band {
    pub text: String,
    pub below: Option<f64>,
}

/// Holds parsed Markdown. It has no way to say HTML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prose {
    Text(String),
    Code(String),
    Listing(Vec<Prose>),
    Paragraph(Vec<Prose>),
    Heading(Vec<Prose>),
    Quote(Vec<Prose>),
    Bullets(Vec<Prose>),
    Numbers(Vec<Prose>),
    Item(Vec<Prose>),
    Strong(Vec<Prose>),
    Emphasis(Vec<Prose>),
    /// This links to an http or https address.
    Link(String, Vec<Prose>),
    #[doc(hidden)]
    Picture(Picture),
    /// This is one of the page's own views, with its caption.
    #[doc(hidden)]
    Live(LiveView, String),
    /// This is a term of art, which explains itself.
    #[doc(hidden)]
    Term {
        text: String,
        /// The page's glossary knows the term by this name.
        name: String,
        /// This is the author's own explanation, in place of the glossary's.
        meaning: Option<String>,
    },
}
