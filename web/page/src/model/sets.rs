//! Users' own data: the set that is being looked at, and those that the browser keeps.

use derby_protocol::catalogue::Part;
use derby_spec::{Source, Spec};
use derby_studio::{Answer, Preview, Question, Switches};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::{Attachment, Effect, Shelf};
use super::draft::Edit;
use super::inside::Asked;
use super::notice::Undo;
use super::state::{State, Tab};

const LONGEST_NAME: usize = 40;

/// Every IDX set's files are named with these, so they tell no set from another.
const IDX_WORDS: [&str; 9] = ["train", "test", "t10k", "images", "labels", "idx1", "idx2", "idx3", "ubyte"];

/// A kept set is named by its digest.
pub(crate) enum DataAction {
    /// The files are with `io`. This is the first one's name.
    Picked(String),
    Switch(Switches),
    /// Names the set that is being looked at.
    Name(String),
    Keep,
    /// `None` is MNIST.
    Use(Option<String>),
    Rename(String, String),
    /// Moves a set to the removed ones, from where it can be restored.
    Remove(String),
    Restore(String),
    /// Deletes a removed set for good.
    Erase(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptSet {
    pub name: String,
    pub source: Source,
    /// It can still be restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deleted: bool,
}

#[derive(Default)]
pub(crate) struct Sets {
    /// With the removed ones.
    pub kept: Vec<KeptSet>,
    pub switches: Switches,
    /// Of the picked files.
    pub name: String,
    pub preview: Asked<Preview>,
    /// Answers come in order, and only the last one counts.
    questions: usize,
    /// The files have just been picked, and were not yet shown.
    is_new: bool,
    /// The digests of those that are only in this page's memory, as when the browser's storage is full.
    unstored: Vec<String>,
}

impl Sets {
    pub(super) fn hear(&mut self, answer: Result<Answer, String>, effects: &mut Vec<Effect>) {
        self.questions = self.questions.saturating_sub(1);
        self.preview = match answer {
            _ if self.questions > 0 => return,
            Ok(Answer::Data(preview)) => Asked::Got(preview),
            other => Asked::Failed(other.err().unwrap_or_default()),
        };
        if std::mem::take(&mut self.is_new) {
            let known = self.previewed().and_then(|digest| self.find(digest));
            self.name = known.map_or_else(|| self.free_name(&self.name, None), |known| known.name.clone());
            effects.push(Effect::Reveal("preview"));
        }
    }

    /// Takes the list as it is stored, which this tab or another has changed.
    pub(super) fn list(&mut self, stored: Vec<KeptSet>) {
        self.unstored.retain(|digest| stored.iter().all(|set| set.source.digest != *digest));
        self.kept.retain(|set| self.unstored.contains(&set.source.digest));
        self.kept.extend(stored);
        self.kept.sort_by(|a, b| a.name.cmp(&b.name));
    }

    pub(crate) fn find(&self, digest: &str) -> Option<&KeptSet> {
        self.kept.iter().find(|set| set.source.digest == digest)
    }

    /// Whether a draft names a set that is not in this browser's list.
    pub(crate) fn lacks(&self, draft: &Value) -> bool {
        digest_in(draft).is_some_and(|digest| self.find(digest).is_none_or(|set| set.is_deleted))
    }

    fn find_mut(&mut self, digest: &str) -> Option<&mut KeptSet> {
        self.kept.iter_mut().find(|set| set.source.digest == digest)
    }

    fn previewed(&self) -> Option<&str> {
        if let Asked::Got(preview) = &self.preview { Some(&preview.source.digest) } else { None }
    }

    /// The name as a spec would have it, and with a number if a set other than `own` has it. It may be empty.
    fn free_name(&self, wanted: &str, own: Option<&str>) -> String {
        let wanted = format!("{:.LONGEST_NAME$}", wanted.trim()).trim().to_lowercase();
        let is_free = |name: &String| self.kept.iter().all(|set| set.name != *name || Some(&*set.source.digest) == own);
        let numbered = (2..).map(|number| format!("{wanted} {number}"));
        [wanted.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }

    fn read(&mut self, effects: &mut Vec<Effect>) {
        (self.preview, self.questions) = (Asked::Waiting, self.questions + 1);
        effects.push(Effect::Ask(Question::ImportData(self.switches.clone()), Attachment::Picked));
    }
}

impl State {
    pub(super) fn apply_to_data(&mut self, action: DataAction, effects: &mut Vec<Effect>) {
        let amend = |key, field, value| Effect::Amend { shelf: Shelf::Sets, key, field, value };
        let sets = &mut self.sets;
        match action {
            DataAction::Picked(_) if self.study.locks(Part::Data) => {
                self.tell(Err("The lesson or its link has locked the data, so the files were not read.".into()))
            }
            DataAction::Picked(file) => {
                (sets.name, sets.is_new) = (name_for(&file), true);
                sets.read(effects);
                self.show_tab(Tab::Data, effects);
            }
            DataAction::Switch(switches) => {
                sets.switches = switches;
                if sets.preview != Asked::Not {
                    sets.read(effects);
                }
            }
            DataAction::Name(name) | DataAction::Rename(_, name) if name.trim().is_empty() => {}
            DataAction::Name(name) => sets.name = sets.free_name(&name, sets.previewed()),
            DataAction::Keep => {
                let Asked::Got(Preview { source, .. }) = std::mem::take(&mut sets.preview) else { return };
                let digest = source.digest.clone();
                let set = KeptSet { name: sets.free_name(&sets.name, Some(&digest)), source, is_deleted: false };
                effects.push(Effect::KeepSet(set.clone()));
                sets.kept.retain(|known| known.source != set.source);
                sets.kept.push(set);
                sets.unstored.push(digest.clone());
                self.inside.retry_failures();
                self.apply_to_data(DataAction::Use(Some(digest)), effects);
            }
            DataAction::Use(digest) => {
                let set = digest.and_then(|digest| sets.find(&digest));
                self.choice.edit(Edit::UseData(set.map(|set| (set.name.clone(), set.source.clone()))));
            }
            DataAction::Rename(digest, name) => {
                let name = sets.free_name(&name, Some(&digest));
                let Some(set) = sets.find_mut(&digest) else { return };
                set.name.clone_from(&name);
                if digest_in(&self.choice.draft) == Some(&digest) {
                    self.choice.edit(Edit::Set("/data/dataset".into(), name.as_str().into()));
                }
                effects.push(amend(digest, "name", name.into()));
            }
            DataAction::Remove(digest) => {
                let Some(set) = sets.find_mut(&digest) else { return };
                set.is_deleted = true;
                let mut text = format!("Removed the set “{}”.", set.name);
                let was_used = digest_in(&self.choice.draft) == Some(&digest);
                if was_used {
                    self.choice.edit(Edit::UseData(None));
                    text += " The next race is on MNIST.";
                }
                self.tell_with_undo(text, Some(Undo::Set { digest: digest.clone(), was_used }));
                effects.push(amend(digest, "is_deleted", true.into()));
            }
            DataAction::Restore(digest) => {
                let Some(set) = sets.find_mut(&digest) else { return };
                set.is_deleted = false;
                self.withdraw_undo_of_set(&digest);
                effects.push(amend(digest, "is_deleted", false.into()));
            }
            DataAction::Erase(digest) if sets.find(&digest).is_some_and(|set| set.is_deleted) => {
                sets.kept.retain(|set| set.source.digest != digest);
                self.withdraw_undo_of_set(&digest);
                effects.push(Effect::Discard(vec![(Shelf::Sets, digest.clone()), (Shelf::Blobs, digest)]));
            }
            DataAction::Erase(_) => {}
        }
    }

    fn withdraw_undo_of_set(&mut self, set: &str) {
        self.notice.take_if(|notice| matches!(&notice.undo, Some(Undo::Set { digest, .. }) if digest == set));
    }
}

/// `None` for MNIST.
pub(crate) fn digest_in(draft: &Value) -> Option<&str> {
    draft["data"]["source"]["digest"].as_str()
}

/// The name of a draft's data set, for a sentence.
pub(crate) fn name_in(draft: &Value) -> String {
    match digest_in(draft) {
        Some(digest) => format!("“{:.LONGEST_NAME$}”", draft["data"]["dataset"].as_str().unwrap_or(digest)),
        None => "MNIST".into(),
    }
}

/// Which of a spec's blobs this is, for a sentence.
pub(crate) fn blob_in_words(spec: &Spec, digest: &str) -> String {
    if spec.init() == Some(digest) {
        return "the loaded weights".into();
    }
    format!("the data set {}", name_in(&spec.to_value()))
}

/// A set's first name, from the path of its first file.
fn name_for(file: &str) -> String {
    let stem = file.split(['/', '.']).find(|part| !part.is_empty()).unwrap_or_default().to_lowercase();
    let is_idx = !file.contains('/') && ["idx", "ubyte"].iter().any(|sign| file.to_lowercase().contains(sign));
    let own: Vec<_> = stem.split('-').filter(|word| !is_idx || !IDX_WORDS.contains(word)).collect();
    Some(own.join("-")).filter(|name| !name.trim().is_empty()).unwrap_or_else(|| "my images".into())
}
