//! Looking inside the race's models: what the studio has been asked, and what it has answered.

use derby_spec::Spec;
use derby_studio::{Answer, Question, Reading, Sheet, Specimen};

use super::action::{Attachment, Effect};
use super::chart;
use super::drawing::{Drawing, Point};
use super::lane::Lane;
use super::race::Race;

/// Grey, unless a lane has that.
const LOADED_COLOUR: usize = 7;

pub(crate) enum InsideAction {
    Pen {
        point: Point,
        is_first: bool,
    },
    Wipe,
    ToggleRaw,
    Choose(usize),
    /// A cell of the confusion matrix, or the most confident mistakes.
    Show(Option<[usize; 2]>),
    SaveWeights,
    Retry,
}

/// Something that is asked for when it is first needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Asked<T> {
    #[default]
    Not,
    Waiting,
    Got(T),
    Failed(String),
}

impl<T> Asked<T> {
    /// Whether to ask now.
    fn begin(&mut self) -> bool {
        matches!(self, Self::Not).then(|| *self = Self::Waiting).is_some()
    }
}

pub(crate) struct Model {
    /// Its lane's, or what else it came from.
    pub name: String,
    /// Picks its colour.
    pub index: usize,
    pub digest: String,
    /// Its lane was stopped, after so many steps.
    pub stopped_at: Option<usize>,
    spec: Spec,
    /// The address of the agent that has its weights.
    agent: Option<String>,
    pub filters: Asked<Vec<Sheet>>,
}

#[derive(Default)]
pub(crate) struct Inside {
    pub models: Vec<Model>,
    /// Among `models`.
    pub chosen: usize,
    pub drawing: Drawing,
    pub reading: Option<Reading>,
    pub confusion: Asked<Vec<Vec<u32>>>,
    pub cell: Option<[usize; 2]>,
    pub specimens: Asked<Vec<Specimen>>,
    /// The studio reads one drawing at a time, and then the latest.
    is_reading: bool,
    is_read: bool,
}

/// Without a lane, a model is the one that the user loaded.
fn name_of(lane: Option<&Lane>) -> &str {
    lane.map_or("loaded weights", |lane| &lane.name)
}

impl Inside {
    pub(crate) fn model(&self) -> Option<&Model> {
        self.models.get(self.chosen)
    }

    pub(crate) fn apply(&mut self, action: InsideAction, effects: &mut Vec<Effect>) {
        self.is_read = false;
        match action {
            InsideAction::Pen { point, is_first } => self.drawing.add(point, is_first),
            InsideAction::Wipe => (self.drawing.strokes, self.reading) = (Vec::new(), None),
            InsideAction::ToggleRaw => self.drawing.is_raw = !self.drawing.is_raw,
            InsideAction::Choose(index) => self.choose(index),
            InsideAction::Show(cell) => (self.cell, self.specimens) = (cell, Asked::Not),
            InsideAction::SaveWeights => {
                effects.extend(
                    self.model()
                        .map(|model| Effect::Ask(Question::Save { model: model.digest.clone() }, Attachment::None)),
                );
            }
            InsideAction::Retry => self.retry(),
        }
    }

    /// For when what was missing may have come, such as an agent or a data set.
    pub(super) fn retry_failures(&mut self) {
        let has_failed = |model: &Model| matches!(model.filters, Asked::Failed(_));
        if self.models.iter().any(has_failed) || matches!(self.confusion, Asked::Failed(_)) {
            self.retry();
        }
    }

    fn retry(&mut self) {
        self.models.iter_mut().for_each(|model| model.filters = Asked::Not);
        self.choose(self.chosen);
    }

    /// Keeps the models those of the race's finished or stopped lanes, and the imported weights that `next` starts from.
    pub(crate) fn follow(&mut self, race: Option<&Race>, next: Option<&Spec>) {
        let lanes = race.into_iter().flat_map(|race| race.lanes.iter().map(move |lane| (lane, race.plan.spec())));
        let trained =
            lanes.filter_map(|(lane, spec)| Some((Some(lane), lane.record.closing.as_ref()?.weights()?, spec)));
        let imported = next.and_then(|spec| Some((None, spec.init()?, spec)));
        let wanted: Vec<_> = trained.chain(imported).collect();
        let known = self.models.iter().map(|model| (&*model.name, &*model.digest, &model.spec));
        if wanted.iter().map(|&(lane, digest, spec)| (name_of(lane), digest, spec)).eq(known) {
            return;
        }
        let model = |(lane, digest, spec): (Option<&Lane>, &str, &Spec)| Model {
            name: name_of(lane).into(),
            index: lane.map_or(LOADED_COLOUR, |lane| lane.index),
            digest: digest.into(),
            stopped_at: lane.filter(|lane| lane.state() == "cancelled").map(|lane| lane.record.losses.len()),
            spec: spec.clone(),
            agent: lane.and_then(Lane::agent).map(str::to_owned),
            filters: Asked::Not,
        };
        (self.models, self.reading) = (wanted.into_iter().map(model).collect(), None);
        chart::spread_colours(self.models.iter_mut().map(|model| &mut model.index));
        self.choose(0);
    }

    /// Asks for whatever is missing: the models, a reading of the pad, and with `mistakes` the examination.
    pub(crate) fn pursue(&mut self, mistakes: bool, effects: &mut Vec<Effect>) {
        let keep: Vec<_> = self.models.iter().map(|model| model.digest.clone()).collect();
        for model in &mut self.models {
            if model.filters.begin() {
                let question =
                    Question::Load { model: model.digest.clone(), spec: model.spec.to_value(), keep: keep.clone() };
                effects.push(Effect::Ask(
                    question,
                    Attachment::Blob { digest: model.digest.clone(), agent: model.agent.clone() },
                ));
            }
        }
        let Some(model) = self.models.get(self.chosen).filter(|model| matches!(model.filters, Asked::Got(_))) else {
            return;
        };
        if !self.is_reading
            && !std::mem::replace(&mut self.is_read, true)
            && let Some(image) = self.drawing.image()
        {
            self.is_reading = true;
            effects.push(Effect::Ask(
                Question::Read { image: image.into(), traced: model.digest.clone() },
                Attachment::None,
            ));
        }
        if mistakes && self.confusion.begin() {
            let images = super::choice::plan_of(&model.spec.to_value())
                .map_or(Attachment::None, |plan| Attachment::TestImages(Box::new(plan)));
            effects.push(Effect::Ask(Question::Examine { model: model.digest.clone() }, images));
        }
        if matches!(self.confusion, Asked::Got(_)) && self.specimens.begin() {
            effects.push(Effect::Ask(Question::Show { cell: self.cell }, Attachment::None));
        }
    }

    /// An answer to an earlier state of things is dropped.
    pub(crate) fn hear(&mut self, question: &Question, answer: Result<Answer, String>) {
        let chosen = self.model().map(|model| model.digest.clone());
        match (question, answer) {
            (Question::Load { model: digest, .. }, answer) => {
                let filters = match answer {
                    Ok(Answer::Loaded(filters)) => Asked::Got(filters),
                    other => Asked::Failed(other.err().unwrap_or_default()),
                };
                self.models
                    .iter_mut()
                    .filter(|model| model.digest == *digest)
                    .for_each(|model| model.filters = filters.clone());
                self.is_read = false;
            }
            (Question::Read { .. }, answer) => {
                self.is_reading = false;
                self.reading = if let (Ok(Answer::Read(reading)), false) = (answer, self.drawing.strokes.is_empty()) {
                    Some(reading)
                } else {
                    None
                };
            }
            (Question::Examine { model }, answer) if chosen.as_ref() == Some(model) => {
                self.specimens = Asked::Not;
                self.confusion = match answer {
                    Ok(Answer::Examined(confusion)) => Asked::Got(confusion),
                    other => Asked::Failed(other.err().unwrap_or_default()),
                };
            }
            (Question::Show { cell }, Ok(Answer::Shown(specimens))) if *cell == self.cell => {
                self.specimens = Asked::Got(specimens)
            }
            _ => {}
        }
    }

    fn choose(&mut self, index: usize) {
        (self.chosen, self.confusion, self.cell, self.specimens, self.is_read) =
            (index, Asked::Not, None, Asked::Not, false);
    }
}
