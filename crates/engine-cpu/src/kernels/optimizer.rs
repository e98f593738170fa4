//! The update rules of `docs/spec.md`, as plain loops that the compiler vectorises.

use derby_graph::{Optimizer, UpdateRule};
use derby_training::Step;

/// One step's update, with its constants worked out in f64.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    rule: Rule,
    rate: f32,
    /// `g += decay · w`
    decay: f32,
}

/// `keep` and `take` blend a running mean; `take` is `1 − keep`.
#[derive(Clone, Copy)]
enum Rule {
    Sgd { momentum: f32, nesterov: bool },
    Adam { keep: [f32; 2], take: [f32; 2], unbias: [f32; 2], eps: f32, shrink: f32 },
    Adadelta { keep: f32, take: f32, eps: f32 },
}

impl Update {
    pub(crate) fn new(optimizer: Optimizer, step: &Step) -> Self {
        let rule = match optimizer.rule {
            UpdateRule::Sgd { momentum, nesterov } => Rule::Sgd { momentum: momentum as f32, nesterov },
            UpdateRule::Adam { betas, eps, .. } => Rule::Adam {
                keep: betas.map(|beta| beta as f32),
                take: betas.map(|beta| (1.0 - beta) as f32),
                unbias: optimizer.bias_corrections(step.index).map(|correction| correction.recip() as f32),
                eps: eps as f32,
                shrink: optimizer.weight_factor(step.learning_rate) as f32,
            },
            UpdateRule::Adadelta { rho, eps } => {
                Rule::Adadelta { keep: rho as f32, take: (1.0 - rho) as f32, eps: eps as f32 }
            }
        };
        Self { rule, rate: step.learning_rate as f32, decay: optimizer.gradient_decay() as f32 }
    }

    /// `first` and `second` are the optimizer's slots for these weights.
    #[inline(always)]
    pub(crate) fn apply(self, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
        let Self { rule, rate, decay } = self;
        let each = weights.iter_mut().zip(gradient).zip(first.iter_mut().zip(second));
        match rule {
            Rule::Sgd { momentum, nesterov } => {
                for ((w, g), (m, _)) in each {
                    let g = g + decay * *w;
                    *m = flushed(momentum * *m + g);
                    *w -= rate * if nesterov { g + momentum * *m } else { *m };
                }
            }
            Rule::Adam { keep, take, unbias, eps, shrink } => {
                for ((w, g), (m, v)) in each {
                    let g = g + decay * *w;
                    *m = flushed(keep[0] * *m + take[0] * g);
                    *v = flushed(keep[1] * *v + take[1] * g * g);
                    *w = *w * shrink - rate * (*m * unbias[0]) / ((*v * unbias[1]).sqrt() + eps);
                }
            }
            Rule::Adadelta { keep, take, eps } => {
                for ((w, g), (v, u)) in each {
                    let g = g + decay * *w;
                    *v = flushed(keep * *v + take * g * g);
                    let d = g * ((*u + eps) / (*v + eps)).sqrt();
                    *u = flushed(keep * *u + take * d * d);
                    *w -= rate * d;
                }
            }
        }
    }
}

/// The state of a dead unit decays into subnormal numbers, which many processors take a hundred times as long over.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0.0 } else { value }
}
