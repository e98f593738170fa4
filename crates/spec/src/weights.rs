use sha2::{Digest, Sha256};

use crate::Spec;

/// A `Tensor` is one float32 entry of a PyTorch `state_dict`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tensor {
    /// This is `weight`, `bias`, `running_mean` or `running_var`.
    pub name: &'static str,
    pub shape: Vec<usize>,
    /// The values are in PyTorch's order: `[out, in, row, column]` or `[out, in]`.
    pub values: Vec<f32>,
}

/// `Weights` are a net's parameters and running statistics. Only the values can change, so they always fit their spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    layers: Vec<Vec<Tensor>>,
}

impl Weights {
    /// Returns the weights with which a run of this spec starts.
    pub fn initial(spec: &Spec) -> Self {
        Self::filled(spec, derby_graph::Tensor::initial_values)
    }

    /// Returns every value in one list, layer by layer and tensor by tensor.
    pub fn to_values(&self) -> Vec<f32> {
        self.layers.iter().flatten().map(|tensor| &tensor.values[..]).collect::<Vec<_>>().concat()
    }

    /// Reads such a list. Returns `None` unless it has as many values as the spec's net.
    pub fn from_values(spec: &Spec, values: &[f32]) -> Option<Self> {
        let fits = values.len() == spec.graph().weight_count();
        fits.then(|| Self::filled(spec, |tensor| values[tensor.place.clone()].to_vec()))
    }

    /// Returns that list as little-endian floats.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.layers.iter().flatten().flat_map(|tensor| &tensor.values).flat_map(|value| value.to_le_bytes()).collect()
    }

    /// Reads such bytes. Returns `None` unless they are as many values as the spec's net has.
    pub fn from_bytes(spec: &Spec, bytes: &[u8]) -> Option<Self> {
        let (floats, rest) = bytes.as_chunks();
        let decode = |tensor: &derby_graph::Tensor| {
            floats[tensor.place.clone()].iter().copied().map(f32::from_le_bytes).collect()
        };
        (rest.is_empty() && floats.len() == spec.graph().weight_count()).then(|| Self::filled(spec, decode))
    }

    /// Returns a layer's tensors: none; or weight and any bias; and then, for batch norm, running mean and variance.
    pub fn layer(&self, index: usize) -> &[Tensor] {
        &self.layers[index]
    }

    /// Returns the values of `self.layer(index)[slot]`.
    pub fn values_mut(&mut self, index: usize, slot: usize) -> &mut [f32] {
        &mut self.layers[index][slot].values
    }

    fn filled(spec: &Spec, values: impl Fn(&derby_graph::Tensor) -> Vec<f32>) -> Self {
        let mut layers = vec![Vec::new(); spec.net().len()];
        for operation in spec.graph().operations() {
            let tensors = operation.tensors();
            layers[operation.layer].extend(tensors.map(|tensor| Tensor {
                name: tensor.name,
                shape: tensor.shape.clone(),
                values: values(tensor),
            }));
        }
        Self { layers }
    }
}

impl Spec {
    /// Returns the same spec, starting from these weights.
    pub fn with_init(mut self, weights: &Weights) -> Self {
        self.document.init = Some(hex::encode(Sha256::digest(weights.to_bytes())));
        self
    }
}
