//! One trained tensor, flat, with the update rules of `docs/spec.md`.

use burn::tensor::{Gradients, Tensor};
use derby_graph::{Optimizer, UpdateRule};
use derby_training::{EngineError, Step};

pub(crate) struct Parameter {
    tracked: Tensor<1>,
    /// The optimizer's state, without autodiff.
    pub slots: [Tensor<1>; 2],
}

impl Parameter {
    /// Slots that are not given start from zero.
    pub(crate) fn new(value: Tensor<1>, mut slots: impl Iterator<Item = Tensor<1>>) -> Self {
        let slots = [(); 2].map(|()| slots.next().unwrap_or_else(|| value.zeros_like()));
        Self { slots, tracked: value.autodiff().require_grad() }
    }

    pub(crate) fn tracked(&self) -> Tensor<1> {
        self.tracked.clone()
    }

    /// For evaluation: a tracked pass with no backward pass would keep its graph for ever.
    pub(crate) fn value(&self) -> Tensor<1> {
        self.tracked().inner()
    }

    pub(crate) fn update(
        &mut self,
        gradients: &mut Gradients,
        optimizer: Optimizer,
        step: &Step,
    ) -> Result<(), EngineError> {
        let g = self
            .tracked
            .grad_remove(gradients)
            .ok_or_else(|| EngineError::new("Burn gave no gradient for a parameter."))?;
        let mut w = self.value();
        let [first, second] = &mut self.slots;
        let decay = optimizer.gradient_decay();
        let g = if decay == 0.0 { g } else { g + w.clone() * decay };
        let change = match optimizer.rule {
            UpdateRule::Sgd { momentum: 0.0, .. } => g,
            UpdateRule::Sgd { momentum, nesterov } => {
                *first = first.clone() * momentum + g.clone();
                if nesterov { g + first.clone() * momentum } else { first.clone() }
            }
            UpdateRule::Adam { betas, eps, decoupled } => {
                if decoupled {
                    w = w * optimizer.weight_factor(step.learning_rate);
                }
                let [first_bias, second_bias] = optimizer.bias_corrections(step.index);
                let m = blend(first, betas[0], g.clone());
                let v = blend(second, betas[1], g.square());
                m / first_bias / ((v / second_bias).sqrt() + eps)
            }
            UpdateRule::Adadelta { rho, eps } => {
                let v = blend(first, rho, g.clone().square());
                let d = g * (second.clone() + eps).sqrt() / (v + eps).sqrt();
                blend(second, rho, d.clone().square());
                d
            }
        };
        self.tracked = (w - change * step.learning_rate).autodiff().require_grad();
        Ok(())
    }
}

/// Moves a running mean toward `value`, and returns it.
fn blend(mean: &mut Tensor<1>, keep: f64, value: Tensor<1>) -> Tensor<1> {
    *mean = mean.clone() * keep + value * (1.0 - keep);
    mean.clone()
}
