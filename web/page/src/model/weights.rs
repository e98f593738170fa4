//! Loaded weights: which net they fit, and what the user is told when they come and go.

use derby_spec::Spec;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::{self, Edit};
use super::notice::Undo;
use super::sets;
use super::state::State;

/// Weights that the user has loaded. They are remembered while the net does not fit them, since it may again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LoadedWeights {
    digest: String,
    /// For each layer that has parameters, its fan-in and their number.
    shapes: Vec<(Option<usize>, u64)>,
}

impl LoadedWeights {
    /// Takes a draft's word for which weights it starts from.
    pub(super) fn adopt(loaded: &mut Option<Self>, draft: &Value) {
        let digest = draft["init"].as_str();
        let known = loaded.take().filter(|known| digest == Some(&known.digest));
        *loaded = digest.zip(shapes(draft)).map(|(digest, shapes)| Self { digest: digest.into(), shapes }).or(known);
    }

    /// Takes the weights out of an edited draft that they do not fit, and with `may_return` puts them back once they do.
    pub(super) fn follow(loaded: &mut Option<Self>, before: &Value, draft: &mut Value, may_return: bool) {
        let Some(known) = loaded.as_ref().filter(|_| draft["init"] == before["init"]) else {
            return Self::adopt(loaded, draft);
        };
        // A layer that is half typed says nothing yet about what fits.
        let init = match shapes(draft) {
            Some(shapes) if shapes != known.shapes => Value::Null,
            Some(_) if may_return => known.digest.as_str().into(),
            _ => return,
        };
        draft::apply(draft, Edit::Set("/init".into(), init));
    }
}

/// `None` while a layer is wrong.
fn shapes(draft: &Value) -> Option<Vec<(Option<usize>, u64)>> {
    let layers = draft::layers(draft);
    let outline = Spec::outline(layers);
    let weighted = outline.iter().filter(|layer| layer.parameters() > 0);
    (outline.len() == layers.len()).then(|| weighted.map(|layer| (layer.fan_in(), layer.parameters())).collect())
}

impl State {
    /// Takes the spec that starts from a file's weights, and says all that this changes.
    pub(super) fn load_weights(&mut self, draft: Value) {
        let before = self.choice.draft.clone();
        let is_same_net = Spec::parse(before.to_string()).is_ok_and(|spec| {
            let mut own = spec.to_value();
            own["init"] = draft["init"].clone();
            own == draft
        });
        let data = |draft: &Value| draft["data"]["source"]["digest"].clone();
        let trained_on = self.weights_saved_with.take().map(|spec| spec.to_value());
        let mut text = String::from("Loaded the weights.");
        if !is_same_net {
            text += " They belong to another net, so that net and its settings are now under Build.";
        }
        let set = sets::name_in(&draft);
        if data(&draft) != data(&before) {
            text += &format!(" The data set is now {set}, in place of {}.", sets::name_in(&before));
            if self.sets.lacks(&draft) {
                text += " This browser lacks that set: bring its files, or choose another under Data.";
            }
        } else if let Some(other) = trained_on.filter(|other| data(other) != data(&draft)) {
            let other = sets::name_in(&other);
            text += &format!(" They were trained on {other}, but the data set is still {set}; Data can change it.");
        }
        text += " The next race starts from them, and you can try them under Draw.";
        if is_same_net {
            self.choice.start_from(draft);
        } else {
            self.choice.replace(draft);
        }
        self.tell_with_undo(text, (!is_same_net).then_some(Undo::Net(before)));
    }

    /// After any other change to the draft, which started from the weights `before`.
    pub(super) fn tell_of_weights(&mut self, before: &Value) {
        match &self.choice.draft["init"] {
            init if init == before => {}
            Value::String(_) => self.tell(Ok("The next race starts from loaded weights.".into())),
            _ => self.tell(Ok(
                "The next race starts from random weights, and no longer from the loaded ones. Undo, under Build, brings them back."
                    .into(),
            )),
        }
    }
}
