//! One trained tensor, flat, with the update rules of `docs/spec.md`.

use burn::tensor::{Gradients, Tensor};
use derby_spec::Optimizer;
use derby_training::{EngineError, Step};

pub(crate) struct Parameter {
    tracked: Tensor<1>,
    /// The optimizer's two running means, without autodiff.
    state: [Tensor<1>; 2],
}

impl Parameter {
    pub(crate) fn new(value: Tensor<1>) -> Self {
        Self { state: [value.zeros_like(), value.zeros_like()], tracked: value.autodiff().require_grad() }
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
        let (mut w, rate, [first, second]) = (self.value(), step.learning_rate, &mut self.state);
        let decayed = |decay: f64| if decay == 0.0 { g.clone() } else { g.clone() + w.clone() * decay };
        let change = match optimizer {
            Optimizer::Sgd { momentum: 0.0, weight_decay, .. } => decayed(weight_decay),
            Optimizer::Sgd { momentum, nesterov, weight_decay, .. } => {
                let g = decayed(weight_decay);
                *first = first.clone() * momentum + g.clone();
                if nesterov { g + first.clone() * momentum } else { first.clone() }
            }
            Optimizer::Adam { betas, eps, weight_decay, .. } => {
                adam(first, second, decayed(weight_decay), betas, eps, step)
            }
            Optimizer::AdamW { betas, eps, weight_decay, .. } => {
                w = w * (1.0 - rate * weight_decay);
                adam(first, second, g, betas, eps, step)
            }
            Optimizer::Adadelta { rho, eps, weight_decay, .. } => {
                let g = decayed(weight_decay);
                let v = blend(first, rho, g.clone().square());
                let d = g * (second.clone() + eps).sqrt() / (v + eps).sqrt();
                blend(second, rho, d.clone().square());
                d
            }
            _ => return Err(EngineError::new("The Burn engine lacks this optimizer. Choose another.")),
        };
        self.tracked = (w - change * rate).autodiff().require_grad();
        Ok(())
    }
}

fn adam(m: &mut Tensor<1>, v: &mut Tensor<1>, g: Tensor<1>, betas: [f64; 2], eps: f64, step: &Step) -> Tensor<1> {
    let [first_bias, second_bias] = betas.map(|beta| 1.0 - beta.powf(step.index as f64 + 1.0));
    let (m, v) = (blend(m, betas[0], g.clone()), blend(v, betas[1], g.square()));
    m / first_bias / ((v / second_bias).sqrt() + eps)
}

/// Moves a running mean toward `value`, and returns it.
fn blend(mean: &mut Tensor<1>, keep: f64, value: Tensor<1>) -> Tensor<1> {
    *mean = mean.clone() * keep + value * (1.0 - keep);
    mean.clone()
}
