//! Pool ties and ReLU at exactly 0, which the conformance cases never reach.

use derby_dataset::{Dataset, PIXELS, Samples};
use derby_spec::{DataSize, Plan, Spec, Weights};
use derby_training::{Engine, Step};
use fearless_simd::Level;
use pollster::block_on;

use super::engine;

/// A 2×2 convolution with zero weights and this bias, then `middle`, then logits of (0, 0) whose gradient
/// at the first feature is 1. The image's top left corner is 1, 2, 3 over 4, 5, 6 over 7, 8, 9.
/// Returns the convolution's weight gradient.
fn weight_gradient(bias: f32, middle: &str) -> Vec<f32> {
    let spec = format!(
        r#"{{"data": {{"mean": 0, "std": {}}}, "optimizer": {{"type": "sgd", "lr": 1}}, "batch_size": 1, "epochs": 1,
            "layers": [{{"type": "conv2d", "channels": 1, "kernel": 2}}, {middle}, {{"type": "flatten"}}, {{"type": "linear", "units": 2}}]}}"#,
        1.0 / 255.0
    );
    let plan = Plan::new(Spec::read(spec).unwrap(), DataSize::new(1, 1, 2)).unwrap();
    let (mut image, mut samples) = ([0; PIXELS], Samples::default());
    (0..9).for_each(|i| image[i / 3 * 28 + i % 3] = i as u8 + 1);
    samples.push(&image, 0);
    let data = Dataset::for_plan(&plan, samples.clone(), samples).unwrap();

    let mut weights = Weights::initial(plan.spec());
    for (layer, slot) in [(0, 0), (3, 0), (3, 1)] {
        weights.values_mut(layer, slot).fill(0.0);
    }
    weights.values_mut(0, 1)[0] = bias;
    weights.values_mut(3, 0)[0] = -2.0;
    weights.values_mut(3, 1)[0] = 2.0 * bias;
    let mut engine = engine(&plan, &data, Level::new(), 1);
    block_on(engine.reset(&weights)).unwrap();
    block_on(engine.train(&[Step::new(0, &[0], 1.0)])).unwrap();
    block_on(engine.weights()).unwrap().layer(0)[0].values.iter().map(|weight| -weight).collect()
}

#[test]
fn on_a_tie_the_first_maximum_gets_the_gradient() {
    assert_eq!(weight_gradient(1.0, r#"{"type": "max_pool", "size": 2}"#), [1.0, 2.0, 4.0, 5.0]);
}

#[test]
fn the_derivative_of_relu_at_zero_is_zero() {
    assert_eq!(weight_gradient(0.0, r#"{"type": "relu"}"#), [0.0; 4]);
    assert_eq!(weight_gradient(1.0, r#"{"type": "relu"}"#), [1.0, 2.0, 4.0, 5.0]);
}
