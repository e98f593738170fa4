//! A few steps from a given state. Burn's engine exists only in a browser, so this is how a test moves a state to it.

use derby_spec::{Plan, Spec};
use derby_training::{Engine, Epoch, RunState};
use wasm_bindgen::JsError;

/// Plans a spec on one of the built-in data sets, or on its own.
pub fn plan(spec: &str) -> Result<Plan, JsError> {
    Ok(Plan::among(Spec::read(spec)?, derby_dataset::BUILT_IN)?)
}

/// Takes `count` steps of the first epoch, from step `first` on. Returns their losses, followed by the new state.
///
/// A state is the weights and then the optimizer's slots, end to end. An empty one is that of a new run.
pub async fn advance(
    plan: &Plan,
    mut engine: impl Engine,
    state: &[f32],
    first: usize,
    count: usize,
) -> Result<Vec<f32>, JsError> {
    let mut lists = state.chunks(plan.spec().graph().weight_count()).map(<[f32]>::to_vec);
    if let Some(weights) = lists.next() {
        engine.set_state(&RunState::new(first, weights, lists.collect())).await?;
    }
    let epoch = Epoch::new(plan, 0);
    let losses = engine.train(&epoch.steps().skip(first).take(count).collect::<Vec<_>>()).await?;
    let state = engine.state().await?;
    Ok([&losses, state.weights(), &state.optimizer().concat()].concat())
}
