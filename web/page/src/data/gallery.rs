//! Some images of each class of the set that the next race will train on.

use derby_spec::Plan;
use derby_studio::{Answer, Examples, Question};
use serde_json::{Value, json};

use crate::build::draft;
use crate::shell::{Attachment, Effect, Loadable, Shell};

/// So many of MNIST's test images have enough of each digit, and lie in its first piece.
const TEST_IMAGES: usize = 1000;

#[derive(Default)]
pub(crate) struct Gallery {
    pub(super) examples: Loadable<Examples>,
    /// The digest of the set that they are of, or `None` for MNIST.
    digest: Option<String>,
    /// The number of questions that the studio has yet to answer. Only the last answer counts.
    questions: usize,
}

impl Gallery {
    /// Asks the studio for the images of a draft's set, unless it has been asked.
    pub(super) fn refresh(&mut self, draft: &Value, shell: &mut Shell) {
        let digest = draft::set_digest(draft);
        if self.digest.as_deref() != digest {
            self.digest = digest.map(Into::into);
            self.examples = Loadable::Idle;
        }
        if !draft::is_synthetic(draft) && self.examples.begin() {
            let Some(plan) = plan(draft) else {
                self.examples = Loadable::Failed("the spec's `data.source` is wrong; mend it under Build".into());
                return;
            };
            self.questions += 1;
            let question = Question::Browse { is_mnist: digest.is_none() };
            shell.effects.push(Effect::Ask(question, Attachment::TestImages(Box::new(plan))));
        }
    }

    pub(crate) fn receive(&mut self, answer: Result<Answer, String>) {
        self.questions = self.questions.saturating_sub(1);
        if self.questions == 0 && self.examples == Loadable::Loading {
            self.examples = match answer {
                Ok(Answer::Browsed(examples)) => Loadable::Loaded(examples),
                other => Loadable::Failed(other.err().unwrap_or_default()),
            };
        }
    }

    /// Tries again, since what was missing may have come.
    pub(super) fn retry(&mut self) {
        if self.questions > 0 || matches!(self.examples, Loadable::Failed(_)) {
            self.examples = Loadable::Idle;
        }
    }
}

/// Plans a run on the draft's set with a net of its own, so that the images show even while the layers are wrong.
fn plan(draft: &Value) -> Option<Plan> {
    let source = &draft["data"]["source"];
    let classes = source["classes"].as_u64().unwrap_or(10);
    let name = if source.is_null() { &json!("mnist") } else { &draft["data"]["dataset"] };
    draft::plan_of(&json!({
        "data": {"dataset": name, "source": source, "train_limit": 1, "test_limit": if source.is_null() { TEST_IMAGES } else { 1 }},
        "layers": [{"type": "global_avg_pool"}, {"type": "flatten"}, {"type": "linear", "units": classes}],
        "optimizer": {"type": "sgd", "lr": 0},
        "batch_size": 1,
        "epochs": 1,
    }))
}
