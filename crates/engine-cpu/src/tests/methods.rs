//! The choice between the two methods, and channels-last on shapes that cut its work into many tasks.

use derby_spec::{Plan, Weights, presets};
use derby_training::{Engine, Epoch};
use fearless_simd::Level;
use pollster::block_on;
use serde_json::{Value, json};

use super::prepare;
use crate::method::Method;
use crate::{CpuEngine, Predictor};

fn spec(shape: [usize; 3], batch_size: usize, mut layers: Value) -> String {
    layers.as_array_mut().unwrap().extend([json!({"type": "flatten"}), json!({"type": "linear", "units": 5})]);
    let data =
        json!({"synthetic": {"shape": shape, "classes": 5, "train": 2 * batch_size - 1, "test": 3}, "mean": 0.5});
    let optimizer = json!({"type": "sgd", "lr": 0.01, "momentum": 0.5});
    json!({"data": data, "layers": layers, "optimizer": optimizer, "batch_size": batch_size, "epochs": 1}).to_string()
}

fn conv(channels: usize, kernel: usize, stride: usize, padding: usize) -> Value {
    json!({"type": "conv2d", "channels": channels, "kernel": kernel, "stride": stride, "padding": padding})
}

/// Returns what an epoch has added to each weight.
fn changes(spec: &str, method: Method, threads: usize) -> Vec<f32> {
    let (plan, data) = prepare(spec);
    let mut engine = CpuEngine::with(method, Level::new(), &plan, &data, Default::default(), threads).unwrap();
    block_on(engine.train(&Epoch::new(&plan, 0).steps().collect::<Vec<_>>())).unwrap();
    let after = block_on(engine.weights()).unwrap().to_values();
    after.iter().zip(plan.spec().graph().initial_weights()).map(|(after, before)| after - before).collect()
}

#[test]
fn release_1s_presets_are_tiled_and_the_resnets_are_not() {
    let method = |preset: presets::Preset| Method::of(&preset.spec().graph());
    assert!(presets::ALL.iter().all(|&preset| method(preset) == Method::Tiled));
    assert_eq!(["resnet18", "resnet50"].map(|name| method(presets::named(name).unwrap())), [Method::ChannelsLast; 2]);
}

#[test]
fn both_methods_agree_on_wide_and_odd_convolutions_and_threads_change_no_bit() {
    let tanh = json!({"type": "tanh"});
    let norm = json!({"type": "batch_norm"});
    for spec in [
        spec([3, 37, 50], 5, json!([conv(64, 7, 2, 3), norm, tanh, conv(70, 3, 1, 1), tanh, conv(8, 3, 2, 1)])),
        spec([2, 9, 7], 4, json!([conv(300, 1, 1, 0), tanh, conv(530, 1, 2, 0), tanh, conv(40, 3, 1, 1)])),
        spec([1, 14, 11], 13, json!([conv(33, 1, 1, 0), tanh, conv(130, 3, 1, 1), tanh, conv(50, 3, 1, 1)])),
        spec([4, 20, 23], 3, json!([norm, conv(5, 2, 3, 4), tanh, conv(17, 5, 2, 1), tanh, conv(33, 1, 3, 2)])),
    ] {
        let (tiled, channels_last) = (changes(&spec, Method::Tiled, 1), changes(&spec, Method::ChannelsLast, 1));
        let graph = prepare(&spec).0.spec().graph();
        for (index, tensor) in graph.tensors().enumerate() {
            let largest = tiled[tensor.place.clone()].iter().fold(0f32, |largest, change| largest.max(change.abs()));
            for at in tensor.place.clone() {
                // A change is known only to the rounding of its weight.
                let gap = (tiled[at] - channels_last[at]).abs();
                assert!(gap <= 1e-4 * largest + 2.4e-7, "tensor {index}: {gap} of {largest} in {spec}");
            }
        }
        for threads in [3, 64] {
            assert!(channels_last == changes(&spec, Method::ChannelsLast, threads), "{threads} threads on {spec}");
        }
    }
}

#[test]
fn a_pooled_convolution_of_five_learns_the_same_by_winograds_algorithm() {
    let (pool, tanh) = (json!({"type": "max_pool", "size": 2}), json!({"type": "tanh"}));
    for spec in [
        spec([3, 23, 30], 11, json!([conv(7, 5, 1, 0), pool, tanh, conv(4, 5, 1, 2), pool])),
        spec([1, 6, 7], 19, json!([conv(1, 5, 1, 0), pool])),
    ] {
        let (tiled, direct) = (changes(&spec, Method::Tiled, 2), changes(&spec, Method::ChannelsLast, 1));
        let largest = direct.iter().fold(0f32, |largest, change| largest.max(change.abs()));
        assert!(tiled.iter().zip(direct).all(|(a, b)| (a - b).abs() <= 1e-4 * largest + 2.4e-7), "{spec}");
    }
}

#[test]
fn a_trace_holds_each_nested_layers_output_by_its_number() {
    let block =
        json!({"type": "residual", "layers": [conv(2, 3, 1, 1), {"type": "relu"}], "shortcut": [conv(2, 1, 1, 0)]});
    let (plan, data) = prepare(spec([3, 4, 5], 2, json!([block])));
    let mut predictor = Predictor::new(&plan, &Weights::initial(plan.spec())).unwrap();
    let mut image = [0; 60];
    data.parts()[1].read(0, 0, &mut image);
    let [sum, conv, relu, shortcut, flat, logits] = &predictor.trace_image(&image)[..] else { panic!("six layers") };
    assert!(conv.iter().map(|value| value.max(0.0)).eq(relu.iter().copied()));
    assert!(relu.iter().zip(shortcut).map(|(relu, shortcut)| relu + shortcut).eq(sum.iter().copied()));
    assert_eq!((sum.len(), sum), (40, flat));
    assert_eq!(logits[..], predictor.logits_of(data.parts()[1])[..5]);
}

#[test]
fn resnet50_needs_a_fraction_of_its_activations() {
    let plan = Plan::among(presets::named("resnet50").unwrap().spec(), &[]).unwrap();
    let need = CpuEngine::memory_needed(&plan, 2.try_into().unwrap());
    let sample = need(33) - need(32);
    assert!((48_000_000..56_000_000).contains(&sample), "{sample} of {}", plan.spec().activation_bytes());
}
