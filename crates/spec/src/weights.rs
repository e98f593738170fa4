use crate::{LayerKind, Spec, random};

/// One float32 entry of a PyTorch `state_dict`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tensor {
    /// `weight`, `bias`, `running_mean` or `running_var`.
    pub name: &'static str,
    pub shape: Vec<usize>,
    /// In PyTorch's order: `[out, in, row, column]` or `[out, in]`.
    pub values: Vec<f32>,
}

/// A net's parameters and running figures. Only the values can change, so they always fit their spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    layers: Vec<Vec<Tensor>>,
}

impl Weights {
    /// The weights with which a run of this spec starts.
    pub fn initial(spec: &Spec) -> Self {
        let layers = spec.layers().iter().enumerate().map(|(index, layer)| {
            let (inputs, outputs) = (layer.input.channels(), layer.output.channels());
            let shape = match layer.kind {
                LayerKind::Conv2d { kernel, .. } => vec![outputs, inputs, kernel, kernel],
                LayerKind::Linear { .. } => vec![outputs, inputs],
                LayerKind::BatchNorm => {
                    return [("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)]
                        .map(|(name, value)| Tensor { name, shape: vec![outputs], values: vec![value; outputs] })
                        .into();
                }
                _ => return Vec::new(),
            };
            let fan_in = shape[1..].iter().product();
            let drawn = |name, slot, shape: Vec<usize>| {
                let values = random::first_values(spec.seed(), index, slot, shape.iter().product(), fan_in);
                Tensor { name, shape, values }
            };
            vec![drawn("weight", 0, shape), drawn("bias", 1, vec![outputs])]
        });
        Self { layers: layers.collect() }
    }

    /// Every value as a little-endian float, layer by layer and tensor by tensor.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.layers.iter().flatten().flat_map(|tensor| &tensor.values).flat_map(|value| value.to_le_bytes()).collect()
    }

    /// `None` unless there are as many values as the spec's net has.
    pub fn from_bytes(spec: &Spec, bytes: &[u8]) -> Option<Self> {
        let (mut weights, (values, rest)) = (Self::initial(spec), bytes.as_chunks());
        let mut values = values.iter();
        for place in weights.layers.iter_mut().flatten().flat_map(|tensor| &mut tensor.values) {
            *place = f32::from_le_bytes(*values.next()?);
        }
        (values.len() == 0 && rest.is_empty()).then_some(weights)
    }

    /// A layer's tensors: none; or weight and bias; and then, for batch norm, running mean and variance.
    pub fn layer(&self, index: usize) -> &[Tensor] {
        &self.layers[index]
    }

    /// The values of `self.layer(index)[slot]`.
    pub fn values_mut(&mut self, index: usize, slot: usize) -> &mut [f32] {
        &mut self.layers[index][slot].values
    }
}
