//! A run's whole state, in a form that no engine owns.

use derby_graph::Graph;
use derby_spec::Weights;

use crate::EngineError;

/// A `RunState` is all that training has changed: the weights, the running statistics, the optimizer's state and the step.
///
/// An engine that takes another's state goes on as that one would have.
#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    step: usize,
    weights: Vec<f32>,
    optimizer: Vec<Vec<f32>>,
}

impl RunState {
    /// Returns the number of steps done, which is the index of the next.
    pub fn step(&self) -> usize {
        self.step
    }

    /// Returns the parameters and running statistics, in the order of [`Weights::to_values`].
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// Returns a list for each of the optimizer's slots. Each is laid out like the weights, with zeros for running
    /// statistics. Before the first step there may be no lists, which means that all is zero.
    pub fn optimizer(&self) -> &[Vec<f32>] {
        &self.optimizer
    }

    #[doc(hidden)]
    pub fn new(step: usize, weights: Vec<f32>, optimizer: Vec<Vec<f32>>) -> Self {
        Self { step, weights, optimizer }
    }

    /// Returns the state in which a run of this graph starts.
    #[doc(hidden)]
    pub fn initial(graph: &Graph) -> Self {
        Self::new(0, graph.initial_weights(), Vec::new())
    }

    /// Returns the weights, and then each of the optimizer's slots.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &Vec<f32>> {
        [&self.weights].into_iter().chain(&self.optimizer)
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.lists().all(|list| list.iter().all(|value| value.is_finite()))
    }

    /// Refuses the state of a net or an optimizer of another size.
    #[doc(hidden)]
    pub fn check(&self, graph: &Graph) -> Result<(), EngineError> {
        let wanted = graph.weight_count();
        let slots = graph.optimizer().slots();
        let problem = if let Some(list) = self.lists().find(|list| list.len() != wanted) {
            format!("The net has {wanted} weights, and the state has {}.", list.len())
        } else if self.optimizer.len() != slots && (self.step > 0 || !self.optimizer.is_empty()) {
            format!("The optimizer keeps {slots} numbers for each weight, and the state has {}.", self.optimizer.len())
        } else {
            return Ok(());
        };
        Err(EngineError::new(format!("{problem} Use a state of the same spec.")))
    }
}

/// A run that starts from given weights has taken no step.
impl From<&Weights> for RunState {
    fn from(weights: &Weights) -> Self {
        Self::new(0, weights.to_values(), Vec::new())
    }
}

/// Gives an engine's list of weights the form that [`Engine::weights`](crate::Engine::weights) returns.
#[doc(hidden)]
pub fn weights_of(spec: &derby_spec::Spec, values: &[f32]) -> Result<Weights, EngineError> {
    Weights::from_values(spec, values).ok_or_else(|| EngineError::new("The device gave the weights of another net."))
}
