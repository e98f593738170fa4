//! The spec that the next race will train.

use derby_dataset::BUILT_IN;
use derby_spec::presets::{self, Preset, SUBSETS};
use derby_spec::{Plan, Spec, SpecError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::augmentation::AugmentationPreview;
use super::draft::{self, Edit};
use super::folds::Folds;
use super::naming;
use super::set::ChosenSet;
use super::weights::LoadedWeights;
use crate::shell::Undo;

/// The forward FLOPs that a software GPU trains through in about ten seconds.
const SOFTWARE_FLOPS: u64 = 2_000_000_000;

const MOST_UNDONE: usize = 100;

/// The most steps to undo that outlast the page. They are stored at each keystroke.
const MOST_STORED: usize = 20;

/// The net in the editor, with its steps to undo.
pub(crate) struct BuildState {
    /// The spec as JSON, which may be wrong while it is being edited.
    pub draft: Value,
    /// The checked draft, or what is wrong with it.
    pub plan: Result<Plan, String>,
    /// The path of the layer that is wrong, and how it is.
    pub faulty_layer: Option<(String, String)>,
    pub(super) folds: Folds,
    /// Whether the layers have boxes for their names.
    pub(super) edits_names: bool,
    pub augmentation: AugmentationPreview,
    /// The preset that the spec is, apart from its subset and its set.
    pub preset: Option<Preset>,
    /// The JSON view's text, while that is where the user is typing.
    pub typed: Option<String>,
    /// The number of changes so far.
    pub revision: usize,
    /// Whether what was last typed or linked could not be read, so that the draft is still the one from before.
    is_unread: bool,
    undone: Vec<Value>,
    redone: Vec<Value>,
    /// What the latest edit changed. Typing on in one box is one step to undo.
    latest: Option<String>,
    loaded: Option<LoadedWeights>,
    /// The specs of all lessons' runs.
    lesson_runs: Vec<Value>,
    /// The spec that the file of weights which is being read was saved with.
    pub(super) weights_saved_with: Option<Box<Spec>>,
}

/// The part of the editor's state that outlasts the page.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredNet {
    draft: Value,
    typed: Option<String>,
    /// The steps to undo, the oldest first.
    undone: Vec<Value>,
    loaded: Option<LoadedWeights>,
}

impl StoredNet {
    pub(crate) fn of(spec: &Spec) -> Self {
        Self { draft: spec.to_value(), ..Self::default() }
    }

    pub(crate) fn without_undo(self) -> Self {
        Self { undone: Vec::new(), ..self }
    }

    /// Makes an earlier net, and the steps that led to it, this one's steps to undo.
    pub(crate) fn succeed(&mut self, earlier: Self) {
        self.undone = earlier.undone;
        self.undone.extend(Some(earlier.draft).filter(|draft| *draft != self.draft));
    }
}

impl BuildState {
    /// Starts with the first visit's spec.
    pub(crate) fn new(lesson_runs: Vec<Value>) -> Self {
        let mut build = Self {
            draft: presets::first_visit().to_value(),
            plan: Err(String::new()),
            faulty_layer: None,
            folds: Folds::default(),
            edits_names: false,
            augmentation: AugmentationPreview::default(),
            preset: None,
            typed: None,
            revision: 0,
            is_unread: false,
            undone: Vec::new(),
            redone: Vec::new(),
            latest: None,
            loaded: None,
            lesson_runs,
            weights_saved_with: None,
        };
        build.check();
        build
    }

    pub(crate) fn to_stored(&self) -> StoredNet {
        StoredNet {
            draft: self.draft.clone(),
            typed: self.typed.clone(),
            undone: self.undone[self.undone.len().saturating_sub(MOST_STORED)..].to_vec(),
            loaded: self.loaded.clone(),
        }
    }

    pub(crate) fn restore(&mut self, stored: StoredNet) {
        self.replace(stored.draft);
        self.undone = stored.undone;
        self.loaded = stored.loaded.or(self.loaded.take());
        if let Some(Err(error)) = stored.typed.as_ref().map(Spec::read_json) {
            self.refuse(error.to_string());
        }
        self.typed = stored.typed;
    }

    /// Returns whether the draft is a preset or a lesson's run, which the user can have again at any time.
    fn is_ready_made(&self) -> bool {
        self.preset.is_some() || self.is_lesson_run()
    }

    pub(crate) fn is_lesson_run(&self) -> bool {
        self.lesson_runs.contains(&self.draft)
    }

    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.plan.as_ref().ok().map(Plan::spec)
    }

    /// Returns which of `SUBSETS` the spec uses, if any.
    pub(crate) fn subset(&self) -> Option<usize> {
        let limit = |name: &str| self.draft["data"][name].as_u64().map(|limit| limit as usize);
        SUBSETS.iter().position(|subset| subset.unzip() == (limit("train_limit"), limit("test_limit")))
    }

    /// Takes a preset's net and settings, and keeps the subset. With a `set` it is adapted to that, and else has its own data.
    ///
    /// Returns a note on what the adapting has changed.
    pub(super) fn choose_preset(&mut self, preset: Preset, set: Option<ChosenSet>) -> Option<String> {
        let spec = preset.on_subset(SUBSETS[self.subset().unwrap_or_default()]);
        let adapted = set.as_ref().and_then(|set| set.adapt(&spec));
        let mut draft = adapted.as_ref().map_or(&spec, |adapted| &adapted.spec).to_value();
        if self.subset().is_none() {
            for limit in ["train_limit", "test_limit"] {
                draft::apply(&mut draft, Edit::Set(format!("/data/{limit}"), self.draft["data"][limit].clone()));
            }
        }
        if let Some(set) = set.filter(|_| adapted.is_none()) {
            draft::apply(&mut draft, Edit::UseData(set.into()));
        }
        self.replace(draft);
        adapted?.note
    }

    /// Has the next race train on this set. Returns a note on what that has changed beside the last layer.
    pub(crate) fn use_set(&mut self, set: ChosenSet) -> Option<String> {
        if let Some(preset) = self.preset {
            return self.choose_preset(preset, Some(set));
        }
        let before = self.draft.clone();
        self.edit(Edit::UseData(set.into()));
        let dropped = if before["init"] == self.draft["init"] { "" } else { " The loaded weights no longer fit." };
        let note = format!("The net's mean and deviation were for other channels, so they were replaced.{dropped}");
        (!naming::has_same_normalisation(&before, &self.draft)).then_some(note)
    }

    /// Returns an adapted preset with the mean and deviation that it had before, if those differ and suit the images.
    pub(super) fn with_presets_normalisation(&self) -> Option<Value> {
        let own = self.preset?.spec().to_value();
        let mut draft = self.draft.clone();
        for field in ["mean", "std"] {
            draft["data"][field] = own["data"][field].clone();
        }
        (draft != self.draft && draft::plan_of(&draft).is_some()).then_some(draft)
    }

    pub(super) fn choose_subset(&mut self, subset: Option<(usize, usize)>) {
        if let Some((preset, spec)) = self.preset.filter(|_| SUBSETS.contains(&subset)).zip(self.spec())
            && let Some(spec) = naming::on_set_of(spec, preset.on_subset(subset))
        {
            return self.replace(spec.to_value());
        }
        let mut draft = self.draft.clone();
        let (train, test) = subset.unzip();
        draft::apply(&mut draft, Edit::Set("/data/train_limit".into(), train.into()));
        draft::apply(&mut draft, Edit::Set("/data/test_limit".into(), test.into()));
        self.vary(draft, None);
    }

    /// Returns a subset that a software GPU can finish, if the present one is well beyond it.
    pub(crate) fn software_subset(&self) -> Option<(usize, usize)> {
        let plan = self.plan.as_ref().ok()?;
        let affordable = (SOFTWARE_FLOPS / plan.spec().flops().max(100_000) / plan.spec().epochs() as u64) as usize;
        let train = (affordable / plan.batch_size()).max(1) * plan.batch_size();
        (plan.data().train > 2 * train).then_some((train, (train / 5).clamp(20, 500)))
    }

    pub(crate) fn edit(&mut self, edit: Edit) {
        let place = if let Edit::Set(pointer, _) = &edit { Some(pointer.clone()) } else { None };
        let keeps_preset = matches!(edit, Edit::UseData(_))
            || matches!(
                place.as_deref(),
                Some("/name" | "/init" | "/data/dataset" | "/data/train_limit" | "/data/test_limit")
            );
        let mut draft = self.draft.clone();
        draft::apply(&mut draft, edit);
        if !keeps_preset {
            self.mark_edited(&mut draft);
        }
        LoadedWeights::follow(&mut self.loaded, &self.draft, &mut draft, true);
        self.vary(draft, place);
    }

    /// Makes an edit as a step to undo of its own, even if the last one changed the same setting.
    pub(super) fn edit_apart(&mut self, edit: Edit) {
        self.latest = None;
        self.edit(edit);
    }

    /// Says what would be wrong with the spec after an edit.
    pub(super) fn check_edit(&self, edit: &Edit) -> Result<(), SpecError> {
        let mut draft = self.draft.clone();
        draft::apply(&mut draft, edit.clone());
        Plan::among(Spec::read(draft.to_string())?, BUILT_IN).map(drop)
    }

    pub(super) fn type_json(&mut self, text: String) {
        match Spec::read_json(&text) {
            Ok(mut draft) => {
                self.mark_edited(&mut draft);
                // The text keeps the run's name for as long as the user types on.
                let has_runs_name = self.lesson_runs.iter().any(|run| run["name"] == draft["name"]);
                if has_runs_name && self.draft["name"] == naming::EXPERIMENT && !self.lesson_runs.contains(&draft) {
                    draft["name"] = naming::EXPERIMENT.into();
                }
                LoadedWeights::follow(&mut self.loaded, &self.draft, &mut draft, false);
                self.vary(draft, Some(String::new()));
            }
            Err(error) => self.refuse(error.to_string()),
        }
        self.typed = Some(text);
    }

    /// Takes a file's text, as one step to undo.
    pub(super) fn read_file(&mut self, text: String) {
        match Spec::read_json(&text) {
            Ok(draft) => self.replace(draft),
            Err(error) => self.refuse(error.to_string()),
        }
        self.typed = Some(text);
    }

    /// Shows a problem with a spec that could not be read. The draft stays, and Undo goes back to it.
    pub(crate) fn refuse(&mut self, problem: String) {
        self.plan = Err(problem);
        self.faulty_layer = None;
        self.preset = None;
        self.is_unread = true;
        self.revision += 1;
    }

    pub(crate) fn replace(&mut self, draft: Value) {
        LoadedWeights::adopt(&mut self.loaded, &draft);
        self.take(draft, None);
    }

    /// Puts a spec from elsewhere into the editor. Returns the way back, if it displaces the user's own work.
    ///
    /// `raced` is the spec of the race on the page, which the user can open again from the history.
    pub(crate) fn displace(&mut self, draft: Value, raced: Option<&Spec>) -> Option<Undo> {
        let is_raced = raced.is_some() && self.spec() == raced;
        let is_own = !self.is_ready_made() && !is_raced && self.draft != draft;
        let undo = is_own.then(|| Undo::Net(self.draft.clone()));
        self.replace(draft);
        undo
    }

    /// Takes a spec that starts from loaded weights, which may be the present one with only that changed.
    pub(super) fn start_from(&mut self, draft: Value) {
        LoadedWeights::adopt(&mut self.loaded, &draft);
        self.vary(draft, None);
    }

    pub(crate) fn can_undo(&self) -> bool {
        !self.undone.is_empty() || self.is_unread
    }

    pub(super) fn can_redo(&self) -> bool {
        !self.redone.is_empty()
    }

    pub(super) fn undo(&mut self) {
        let draft = self.undone.pop_if(|_| !self.is_unread);
        let left = self.step_to(draft);
        self.redone.extend(left);
    }

    pub(super) fn redo(&mut self) {
        let draft = self.redone.pop_if(|_| !self.is_unread);
        let left = self.step_to(draft);
        self.undone.extend(left);
    }

    /// Drops any typed text, and goes to `draft` if there is one. Returns the draft that it has left.
    fn step_to(&mut self, draft: Option<Value>) -> Option<Value> {
        let left = draft.map(|draft| {
            LoadedWeights::adopt(&mut self.loaded, &draft);
            self.folds.follow(&self.draft, &draft);
            std::mem::replace(&mut self.draft, draft)
        });
        self.latest = None;
        self.typed = None;
        self.check();
        left
    }

    fn mark_edited(&self, draft: &mut Value) {
        if *draft != self.draft
            && let Some(name) = naming::edited_preset(&self.draft, draft)
        {
            draft["name"] = name.into();
        }
    }

    /// Takes a changed form of the present draft.
    fn vary(&mut self, mut draft: Value, place: Option<String>) {
        if self.is_lesson_run() && draft != self.draft && draft["name"] == self.draft["name"] {
            draft["name"] = naming::EXPERIMENT.into();
        }
        self.take(draft, place);
    }

    fn take(&mut self, draft: Value, place: Option<String>) {
        self.folds.follow(&self.draft, &draft);
        let before = std::mem::replace(&mut self.draft, draft);
        if before != self.draft && (place.is_none() || place != self.latest) {
            self.undone.push(before);
            self.undone.drain(..self.undone.len().saturating_sub(MOST_UNDONE));
            self.latest = place;
        }
        self.typed = None;
        self.redone.clear();
        self.check();
    }

    fn check(&mut self) {
        let plan = Spec::read(self.draft.to_string()).and_then(|spec| Plan::among(spec, BUILT_IN));
        self.faulty_layer =
            plan.as_ref().err().and_then(|error| Some((error.layer_path()?.into(), error.problem().into())));
        if let Some((path, _)) = &self.faulty_layer {
            self.folds.reveal(path);
        }
        self.plan = plan.map_err(|error| error.to_string());
        self.preset = self.spec().and_then(naming::preset_of);
        self.is_unread = false;
        self.revision += 1;
    }
}
