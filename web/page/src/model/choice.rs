//! The spec that the next race will train.

use derby_dataset::BUILT_IN;
use derby_spec::presets::{self, Preset, SUBSETS};
use derby_spec::{Plan, Spec};
use serde_json::Value;

use super::draft::{self, Edit};

/// Forward FLOPs that a software GPU trains through in about ten seconds.
const SOFTWARE_FLOPS: u64 = 2_000_000_000;

const MOST_UNDONE: usize = 100;

pub(crate) struct Choice {
    pub draft: Value,
    /// Or what is wrong with the spec.
    pub plan: Result<Plan, String>,
    /// The layer that is wrong, and how.
    pub faulty_layer: Option<(usize, String)>,
    /// The preset that the spec is, apart from its subset.
    pub preset: Option<Preset>,
    /// The JSON view's text, while that is where the user is typing.
    pub typed: Option<String>,
    undone: Vec<Value>,
    redone: Vec<Value>,
    /// What the latest edit changed. Typing on in one box is one step to undo.
    latest: Option<String>,
}

impl Choice {
    pub(crate) fn new(spec: Result<Spec, String>) -> Self {
        let draft = spec.as_ref().map_or_else(|_| presets::first_visit().to_value(), Spec::to_value);
        let (faulty_layer, preset, typed, undone, redone, latest) = Default::default();
        let mut choice = Self { draft, plan: Err(String::new()), faulty_layer, preset, typed, undone, redone, latest };
        match spec {
            Ok(_) => choice.check(),
            Err(problem) => choice.plan = Err(problem),
        }
        choice
    }

    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.plan.as_ref().ok().map(Plan::spec)
    }

    /// Which of `SUBSETS` the spec uses, if any.
    pub(crate) fn subset(&self) -> Option<usize> {
        let limit = |name: &str| self.draft["data"][name].as_u64().map(|limit| limit as usize);
        SUBSETS.iter().position(|subset| subset.unzip() == (limit("train_limit"), limit("test_limit")))
    }

    /// Keeps the data and the subset.
    pub(crate) fn choose_preset(&mut self, preset: Preset) {
        let mut draft = preset.on_subset(SUBSETS[self.subset().unwrap_or_default()]).to_value();
        let data = &self.draft["data"];
        if let (Some(name), Ok(source)) = (data["dataset"].as_str(), serde_json::from_value(data["source"].clone())) {
            draft::apply(&mut draft, Edit::UseData(Some((name.into(), source))));
        }
        self.replace(draft);
    }

    pub(crate) fn choose_subset(&mut self, subset: Option<(usize, usize)>) {
        if let Some(preset) = self.preset.filter(|_| SUBSETS.contains(&subset)) {
            return self.replace(preset.on_subset(subset).to_value());
        }
        let (mut draft, (train, test)) = (self.draft.clone(), subset.unzip());
        draft::apply(&mut draft, Edit::Set("/data/train_limit".into(), train.into()));
        draft::apply(&mut draft, Edit::Set("/data/test_limit".into(), test.into()));
        self.replace(draft);
    }

    /// A subset that a software GPU can finish, if the present one is well beyond it.
    pub(crate) fn software_subset(&self) -> Option<(usize, usize)> {
        let plan = self.plan.as_ref().ok()?;
        let affordable = (SOFTWARE_FLOPS / plan.spec().flops().max(100_000) / plan.spec().epochs() as u64) as usize;
        let train = (affordable / plan.batch_size()).max(1) * plan.batch_size();
        (plan.data().train > 2 * train).then_some((train, (train / 5).clamp(20, 500)))
    }

    pub(crate) fn edit(&mut self, edit: Edit) {
        let (mut draft, place) =
            (self.draft.clone(), if let Edit::Set(pointer, _) = &edit { Some(pointer.clone()) } else { None });
        let changes_net = place
            .as_ref()
            .is_none_or(|place| !["/name", "/data/train_limit", "/data/test_limit"].contains(&place.as_str()));
        if let Some(preset) = self.preset.filter(|_| changes_net && !matches!(edit, Edit::UseData(_))) {
            draft["name"] = format!("{}, edited", preset.name).into();
        }
        draft::apply(&mut draft, edit);
        // Imported weights belong to one net.
        let shapes = |draft: &Value| {
            Spec::outline(draft::layers(draft))
                .iter()
                .map(|layer| (layer.fan_in(), layer.parameters()))
                .collect::<Vec<_>>()
        };
        if shapes(&draft) != shapes(&self.draft) {
            draft::apply(&mut draft, Edit::Set("/init".into(), Value::Null));
        }
        self.take(draft, place);
    }

    pub(crate) fn type_json(&mut self, text: String) {
        match Spec::read_json(&text) {
            Ok(draft) => self.take(draft, Some(String::new())),
            Err(error) => (self.plan, self.faulty_layer, self.preset) = (Err(error.to_string()), None, None),
        }
        self.typed = Some(text);
    }

    pub(crate) fn replace(&mut self, draft: Value) {
        self.take(draft, None);
    }

    pub(crate) fn can_undo(&self) -> [bool; 2] {
        [!self.undone.is_empty() || self.typed.is_some(), !self.redone.is_empty()]
    }

    pub(crate) fn undo(&mut self, is_redo: bool) {
        let is_unread = self.typed.take().is_some_and(|text| Spec::read_json(text).is_err());
        let (from, to) =
            if is_redo { (&mut self.redone, &mut self.undone) } else { (&mut self.undone, &mut self.redone) };
        if let Some(draft) = from.pop_if(|_| !is_unread) {
            to.push(std::mem::replace(&mut self.draft, draft));
        }
        self.latest = None;
        self.check();
    }

    fn take(&mut self, draft: Value, place: Option<String>) {
        let before = std::mem::replace(&mut self.draft, draft);
        if before != self.draft && (place.is_none() || place != self.latest) {
            self.undone.push(before);
            self.undone.drain(..self.undone.len().saturating_sub(MOST_UNDONE));
            self.latest = place;
        }
        (self.typed, self.redone) = (None, Vec::new());
        self.check();
    }

    fn check(&mut self) {
        let plan = Spec::parse(self.draft.to_string()).and_then(|spec| Plan::among(spec, BUILT_IN));
        self.faulty_layer = plan.as_ref().err().and_then(|error| Some((error.layer()?, error.problem().into())));
        self.plan = plan.map_err(|error| error.to_string());
        let is_same_net = |preset: &Preset| {
            let forms = SUBSETS.into_iter().map(|subset| preset.on_subset(subset));
            forms
                .map(|form| form.with_limits(None, None))
                .any(|form| Some(form) == self.spec().map(|spec| spec.clone().with_limits(None, None)))
        };
        self.preset = self.spec().and_then(|spec| presets::find(spec.name()?)).filter(is_same_net);
    }
}

/// For a spec that was stored, here or on an agent.
pub(crate) fn plan_of(spec: &Value) -> Option<Plan> {
    Plan::among(Spec::parse(spec.to_string()).ok()?, BUILT_IN).ok()
}
