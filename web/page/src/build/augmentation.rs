//! The preview of augmentation: the first training images, and the windows through which the first epochs see them.

use derby_spec::Plan;
use derby_studio::{Answer, Augmented, Question};
use serde_json::{Value, json};

use super::draft;
use crate::shell::{Attachment, Effect, Loadable, Shell, Tab};

const IMAGES: usize = 3;
const EPOCHS: usize = 5;

#[derive(Default)]
pub(crate) struct AugmentationPreview {
    /// The pictures stay while the next are made, so that the page does not jump at each keystroke.
    pub(super) pictures: Loadable<Vec<Augmented>>,
    /// The plan that the studio was last asked about.
    asked: Option<Plan>,
    /// The studio gets one question at a time, and then the latest.
    is_asking: bool,
}

impl AugmentationPreview {
    /// Asks the studio for the pictures, if they are in view and out of date.
    ///
    /// `lesson_specs` are the runs of an open lesson that shows them. Outside Build, its first augmented one is previewed.
    pub(crate) fn refresh(&mut self, draft: &Value, lesson_specs: &[&Value], shell: &mut Shell) {
        let shown = match shell.tab {
            Tab::Build => Some(draft),
            _ => lesson_specs.iter().copied().find(|spec| is_augmented(spec)),
        };
        let Some(draft) = shown else {
            // What was missing may have come by the time that the tab is opened again.
            self.asked.take_if(|_| matches!(self.pictures, Loadable::Failed(_)));
            return;
        };
        let wanted = (!self.is_asking).then(|| plan(draft)).flatten();
        if let Some(plan) = wanted.filter(|plan| self.asked.as_ref() != Some(plan)) {
            let question = Question::Augment { spec: plan.spec().to_value() };
            shell.effects.push(Effect::Ask(question, Attachment::AllImages(Box::new(plan.clone()))));
            self.pictures.begin();
            self.asked = Some(plan);
            self.is_asking = true;
        }
    }

    pub(crate) fn receive(&mut self, answer: Result<Answer, String>) {
        self.is_asking = false;
        self.pictures = match answer {
            Ok(Answer::Augmented(pictures)) => Loadable::Loaded(pictures),
            other => Loadable::Failed(other.err().unwrap_or_default()),
        };
    }
}

pub(super) fn is_augmented(draft: &Value) -> bool {
    let augment = &draft["augment"];
    !augment["crop"].is_null() || augment["pad"].as_u64() > Some(0) || augment["flip"] == true
}

/// Plans a tiny run with the draft's windows. It has a net of its own, so that no edit of the layers changes it.
fn plan(draft: &Value) -> Option<Plan> {
    if !is_augmented(draft) {
        return None;
    }
    let data = &draft["data"];
    draft::plan_of(&json!({
        "seed": draft["seed"],
        "data": {
            "dataset": data["dataset"], "source": data["source"], "synthetic": data["synthetic"],
            "train_limit": IMAGES, "test_limit": 1,
        },
        "augment": draft["augment"],
        "layers": [{"type": "global_avg_pool"}, {"type": "flatten"}, {"type": "linear", "units": draft::classes(draft)}],
        "optimizer": {"type": "sgd", "lr": 0},
        "batch_size": IMAGES,
        "epochs": EPOCHS,
    }))
}
