//! The lesson that is open, and how far the reader has got with each.

use std::collections::BTreeMap;

use derby_protocol::Record;
use derby_protocol::catalogue::{Lesson, LiveView, Prose};
use derby_protocol::room::{Attempt, Stage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::check::Check;
use crate::shell::Locks;

#[derive(Default)]
pub(crate) struct LessonsState {
    /// The lesson that is open.
    pub lesson: Option<Lesson>,
    /// What the page's link locks and hides, besides what its lesson does.
    pub link_locks: Locks,
    /// The index of the choice that the reader has picked.
    pub guess: Option<usize>,
    pub check: Option<Check>,
    /// While the lesson runs, the number of its series of races.
    pub(super) series: Option<usize>,
    /// Whether its latest runs ended without a result.
    pub was_cut_short: bool,
    /// For each of the lesson's runs that has come to its end, the record of its first lane.
    pub(super) records: Vec<Option<Record>>,
    /// Whether the charts had a log scale, before the open lesson chose for them.
    pub(super) own_log_scale: Option<bool>,
    /// How far the reader has got with each lesson, by its ID.
    pub progress: BTreeMap<String, Progress>,
    /// The progress that the reader last cleared, with its lesson's ID.
    pub(super) cleared: Option<(String, Progress)>,
}

/// How far the reader has got with a lesson. It outlasts the lesson's card, and the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The digest of the lesson's runs and question, which its author may change.
    digest: String,
    guess: Option<usize>,
    check: Option<Check>,
}

impl LessonsState {
    /// Returns the ID of the lesson that is open.
    pub(crate) fn open_id(&self) -> Option<&str> {
        self.lesson.as_ref().map(|lesson| &*lesson.id)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.series.is_some()
    }

    /// Returns all that the link and the lesson lock and hide.
    pub(crate) fn locks(&self) -> Locks {
        let mut locks = self.link_locks.clone();
        if let Some(lesson) = &self.lesson {
            locks.locked.extend(&lesson.lock);
            locks.hidden.extend(&lesson.hide);
        }
        locks
    }

    /// Frees what the open lesson locks and hides. That is for the teacher, since the locks are meant for the class.
    pub(crate) fn unlock(&mut self) {
        if let Some(lesson) = &mut self.lesson {
            lesson.lock.clear();
            lesson.hide.clear();
        }
    }

    /// Returns the name of the last of the lesson's several runs, once the guess has been checked against them.
    pub(crate) fn last_checked_run(&self) -> Option<&str> {
        let lesson = self.lesson.as_ref().filter(|lesson| self.check.is_some() && lesson.runs.len() > 1)?;
        lesson.runs.last().map(|(name, _)| &**name)
    }

    /// Returns whether the open lesson holds this live view, in its text or beside it.
    pub(crate) fn shows(&self, view: LiveView) -> bool {
        self.lesson.as_ref().is_some_and(|lesson| {
            let is_explained = self.check.is_some() && holds(&lesson.explanation, view);
            lesson.watch.contains(&view) || holds(&lesson.introduction, view) || is_explained
        })
    }

    /// Returns the specs of the open lesson's runs, if it holds the preview of augmentation.
    pub(crate) fn previewed_specs(&self) -> Vec<&Value> {
        let lesson = self.lesson.iter().filter(|_| self.shows(LiveView::Augmentation));
        lesson.flat_map(|lesson| &lesson.runs).map(|(_, spec)| spec).collect()
    }

    /// Returns whether the reader has finished this lesson, as it now is.
    pub(super) fn has_finished(&self, lesson: &Lesson) -> bool {
        self.progress
            .get(&lesson.id)
            .is_some_and(|progress| progress.check.is_some() && progress.digest == digest(lesson))
    }

    /// Returns how far the reader is with the open lesson, once they have guessed.
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        let lesson = self.lesson.as_ref()?;
        let choices = lesson.choices();
        let text = |&index: &usize| choices.get(index).map(|&text| text.to_owned());
        Some(Attempt {
            guess: text(&self.guess?)?,
            lesson: lesson.id.clone(),
            question: lesson.guess.question.clone(),
            stage: match self.check {
                Some(_) => Stage::Finished,
                None if self.is_running() => Stage::Running,
                None => Stage::Guessed,
            },
            right: self.check.iter().flat_map(|check| &check.right).filter_map(text).collect(),
        })
    }

    /// Closes the open lesson. The link's locks go with it, and stay if no lesson is open.
    pub(super) fn close(&mut self) {
        if self.lesson.is_some() {
            *self =
                Self { progress: std::mem::take(&mut self.progress), cleared: self.cleared.take(), ..Self::default() };
        }
    }

    /// Sets the guess and the check from the open lesson's progress.
    pub(super) fn load_progress(&mut self) {
        let Some(lesson) = &self.lesson else { return };
        let progress = self.progress.get(&lesson.id).filter(|progress| progress.digest == digest(lesson));
        self.guess = progress.and_then(|progress| progress.guess);
        self.check = progress.and_then(|progress| progress.check.clone());
    }

    /// Notes the guess and the check as the open lesson's progress.
    pub(super) fn save_progress(&mut self) {
        let Some(lesson) = self.lesson.as_ref().filter(|_| self.guess.is_some()) else { return };
        if self.progress.get(&lesson.id).is_none_or(|known| known.guess != self.guess || known.check != self.check) {
            let progress = Progress { digest: digest(lesson), guess: self.guess, check: self.check.clone() };
            self.progress.insert(lesson.id.clone(), progress);
        }
    }
}

fn digest(lesson: &Lesson) -> String {
    hex::encode(&Sha256::digest(json!([lesson.runs, lesson.guess, lesson.lab]).to_string())[..8])
}

fn holds(prose: &[Prose], view: LiveView) -> bool {
    prose.iter().any(|part| match part {
        Prose::Live(held, _) => *held == view,
        Prose::Quote(inside) | Prose::Bullets(inside) | Prose::Numbers(inside) | Prose::Item(inside) => {
            holds(inside, view)
        }
        _ => false,
    })
}
