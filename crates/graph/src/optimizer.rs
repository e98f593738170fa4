//! The update rules of `docs/spec.md`, and the numbers that each step needs.

use serde::Serialize;

/// How parameters follow their gradients. Each step brings its own learning rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Optimizer {
    #[serde(flatten)]
    pub rule: UpdateRule,
    pub weight_decay: f64,
}

/// Each rule is that of its namesake in `torch.optim`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum UpdateRule {
    /// With momentum, its one slot is the velocity.
    Sgd { momentum: f64, nesterov: bool },
    /// Its slots are the running means of the gradient and of its square. With `decoupled` weight decay, it is AdamW.
    Adam { betas: [f64; 2], eps: f64, decoupled: bool },
    /// Its slots are the running means of the squared gradient and of the squared update.
    Adadelta { rho: f64, eps: f64 },
}

impl Optimizer {
    /// Returns how many numbers the rule keeps for each parameter from one step to the next.
    pub fn slots(self) -> usize {
        match self.rule {
            UpdateRule::Sgd { momentum, .. } => usize::from(momentum > 0.0),
            UpdateRule::Adam { .. } | UpdateRule::Adadelta { .. } => 2,
        }
    }

    /// Returns the `decay` of `gradient += decay · weight`.
    pub fn gradient_decay(self) -> f64 {
        if self.is_decoupled() { 0.0 } else { self.weight_decay }
    }

    /// Returns what multiplies each weight before its update.
    pub fn weight_factor(self, learning_rate: f64) -> f64 {
        if self.is_decoupled() { 1.0 - learning_rate * self.weight_decay } else { 1.0 }
    }

    /// Returns what each slot is divided by at this step, since it started from zero: for Adam, `1 − βᵗ`.
    pub fn bias_corrections(self, step: usize) -> [f64; 2] {
        match self.rule {
            UpdateRule::Adam { betas, .. } => betas.map(|beta| 1.0 - beta.powf(step as f64 + 1.0)),
            UpdateRule::Sgd { .. } | UpdateRule::Adadelta { .. } => [1.0; 2],
        }
    }

    fn is_decoupled(self) -> bool {
        matches!(self.rule, UpdateRule::Adam { decoupled: true, .. })
    }
}
