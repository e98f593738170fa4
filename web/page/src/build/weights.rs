//! Loaded weights, and which nets they fit.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft::{self, Edit};
use super::layers::Outline;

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

/// Returns the fan-in and the parameter count of each layer that has parameters, or `None` while a layer is wrong.
fn shapes(draft: &Value) -> Option<Vec<(Option<usize>, u64)>> {
    let outline = Outline::of(draft);
    let weighted = outline.layers.iter().filter(|layer| layer.parameters() > 0);
    outline.is_complete.then(|| weighted.map(|layer| (layer.fan_in(), layer.parameters())).collect())
}
