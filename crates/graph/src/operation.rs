use serde::Serialize;

use crate::operator::Operator;
use crate::parameters::{Parameters, Tensor};
use crate::value::Value;

/// One use of an operator in a graph.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Operation {
    #[serde(flatten)]
    pub operator: Operator,
    /// The number of the spec's layer that this comes from, counted depth first.
    pub layer: usize,
    /// What its tensors' names start with: the layer's name, or else its path.
    #[serde(skip)]
    pub name: String,
    /// An addition has two, and every other operation has one.
    pub inputs: Vec<Value>,
    pub output: Value,
    #[serde(skip)]
    pub parameters: Option<Parameters>,
}

impl Operation {
    /// Returns the first input.
    pub fn input(&self) -> Value {
        self.inputs[0]
    }

    /// Returns its tensors in the order in which they lie. Most operations have none.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.parameters.iter().flat_map(Parameters::tensors)
    }

    /// Returns the name that one of its tensors has in a `state_dict`.
    pub fn tensor_name(&self, name: &str) -> String {
        format!("{}.{name}", self.name)
    }
}
