//! Users' own data: the set that is being looked at, and those that the browser keeps.

use derby_spec::Source;
use derby_studio::{Answer, Preview, Question, Switches};
use serde::{Deserialize, Serialize};

use super::action::{Attachment, Effect, Shelf};
use super::draft::Edit;
use super::inside::Asked;
use super::state::{State, Tab};

pub(crate) enum DataAction {
    /// The files are with `io`. This is the first one's name.
    Picked(String),
    Switch(Switches),
    Keep,
    Use(Option<usize>),
    Forget(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptSet {
    pub name: String,
    pub source: Source,
}

#[derive(Default)]
pub(crate) struct Sets {
    pub kept: Vec<KeptSet>,
    pub switches: Switches,
    /// Of the picked files.
    pub name: String,
    pub preview: Asked<Preview>,
    /// Answers come in order, and only the last one counts.
    questions: usize,
}

impl Sets {
    pub(crate) fn hear(&mut self, answer: Result<Answer, String>) {
        self.questions = self.questions.saturating_sub(1);
        self.preview = match answer {
            _ if self.questions > 0 => Asked::Waiting,
            Ok(Answer::Data(preview)) => Asked::Got(preview),
            other => Asked::Failed(other.err().unwrap_or_default()),
        };
    }

    fn read(&mut self, effects: &mut Vec<Effect>) {
        (self.preview, self.questions) = (Asked::Waiting, self.questions + 1);
        effects.push(Effect::Ask(Question::ImportData(self.switches.clone()), Attachment::Picked));
    }
}

impl State {
    pub(super) fn apply_to_data(&mut self, action: DataAction, effects: &mut Vec<Effect>) {
        let sets = &mut self.sets;
        match action {
            DataAction::Picked(file) => {
                let stem = file.split(['/', '.']).find(|part| !part.is_empty()).unwrap_or("my data");
                (sets.name, self.tab) = (format!("{stem:.40}").trim().to_lowercase(), Tab::Data);
                sets.read(effects);
            }
            DataAction::Switch(switches) => {
                sets.switches = switches;
                if sets.preview != Asked::Not {
                    sets.read(effects);
                }
            }
            DataAction::Keep => {
                let Asked::Got(preview) = std::mem::take(&mut sets.preview) else { return };
                let set = KeptSet { name: sets.name.clone(), source: preview.source };
                effects.push(Effect::KeepSet(set.clone()));
                sets.kept.retain(|known| known.source != set.source);
                sets.kept.insert(0, set);
                self.apply_to_data(DataAction::Use(Some(0)), effects);
            }
            DataAction::Use(index) => {
                let set = index.and_then(|index| sets.kept.get(index));
                self.choice.edit(Edit::UseData(set.map(|set| (set.name.clone(), set.source.clone()))));
            }
            DataAction::Forget(index) if index < sets.kept.len() => {
                let KeptSet { source, .. } = sets.kept.remove(index);
                if self.choice.draft["data"]["source"]["digest"] == *source.digest {
                    self.choice.edit(Edit::UseData(None));
                }
                effects
                    .push(Effect::Discard(vec![(Shelf::Sets, source.digest.clone()), (Shelf::Blobs, source.digest)]));
            }
            DataAction::Forget(_) => {}
        }
    }
}
