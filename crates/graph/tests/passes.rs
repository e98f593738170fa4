//! The passes, on graphs built by hand. Some fork, to show that a value with two readers is kept.

use derby_graph::random::{Key, Stream};
use derby_graph::{Dropout, Graph, Operator, Optimizer, Pointwise, Shape, UpdateRule, Window};

const CONV: Operator = Operator::Conv2d { window: Window { size: 1, stride: 1, padding: 0 }, bias: true };
const POOL: Operator = Operator::MaxPool(Window { size: 2, stride: 2, padding: 0 });
const RELU: Operator = Operator::Pointwise(Pointwise::Relu);

fn dropout(per_channel: bool) -> Operator {
    Operator::Pointwise(Pointwise::Dropout(Dropout { p: 0.5, per_channel, key: Key::new(0, Stream::Dropout) }))
}

fn chain(operators: &[Operator]) -> Graph {
    let optimizer = Optimizer { rule: UpdateRule::Sgd { momentum: 0.0, nesterov: false }, weight_decay: 0.0 };
    let mut graph = Graph::new(Shape::image(3, 8, 12), vec![[0.0; 256]; 3], 0.0, optimizer, 0);
    for (layer, &operator) in operators.iter().enumerate() {
        let input = graph.output();
        let Shape { channels, rows, columns, .. } = input.shape;
        let output = if operator == POOL { Shape::image(channels, rows / 2, columns / 2) } else { input.shape };
        graph.push(layer, "", operator, &[input], output);
    }
    graph
}

/// A convolution, ReLU and a pool, and one more reader of ReLU's output.
fn fork() -> Graph {
    let mut graph = chain(&[CONV, RELU, POOL]);
    let shared = graph.operations()[1].output;
    graph.push(3, "", CONV, &[shared], shared.shape);
    graph
}

fn layers(graph: &Graph) -> Vec<usize> {
    graph.operations().iter().map(|operation| operation.layer).collect()
}

#[test]
fn a_pool_passes_only_what_it_commutes_with() {
    for (operators, expected) in [
        (vec![CONV, RELU, dropout(true), POOL], vec![0, 3, 1, 2]),
        (vec![CONV, dropout(false), RELU, POOL], vec![0, 1, 3, 2]),
        (vec![RELU, POOL, POOL], vec![1, 2, 0]),
        (vec![CONV, Operator::BatchNorm, POOL], vec![0, 1, 2]),
    ] {
        let moved = chain(&operators).with_pools_first();
        assert_eq!(layers(&moved), expected);
        let rebuilt = chain(&expected.iter().map(|&layer| operators[layer]).collect::<Vec<_>>());
        for (got, wanted) in moved.operations().iter().zip(rebuilt.operations()) {
            assert_eq!((got.operator, &got.inputs, got.output), (wanted.operator, &wanted.inputs, wanted.output));
        }
    }
}

#[test]
fn a_value_with_two_readers_is_neither_moved_nor_fused_away() {
    assert_eq!(fork().with_pools_first(), fork());
    assert_eq!(fork().fusion_groups(|_, _| true).map(<[_]>::len).collect::<Vec<_>>(), [2, 1, 1]);
    let ended: Vec<Vec<_>> =
        fork().last_uses().iter().map(|ended| ended.iter().map(|value| value.number).collect()).collect();
    assert_eq!(ended, [vec![0], vec![1], vec![], vec![2]]);
}

#[test]
fn nothing_before_the_first_parameters_needs_a_gradient() {
    assert_eq!(chain(&[POOL, RELU, CONV, RELU]).needs_gradient(), [false, false, false, true, true]);
}

#[test]
fn tensors_lie_end_to_end_and_map_to_rows() {
    let graph = chain(&[Operator::BatchNorm, RELU, CONV]);
    let places: Vec<_> = graph.tensors().map(|tensor| tensor.place.clone()).collect();
    assert_eq!(places, [0..3, 3..6, 6..9, 9..12, 12..21, 21..24]);
    assert_eq!((graph.weight_count(), graph.initial_weights().len()), (24, 24));
    let rows: Vec<_> = graph.operations()[2].parameters.as_ref().unwrap().rows(8).collect();
    assert_eq!(rows, [(12..15, 0), (21..22, 3), (15..18, 8), (22..23, 11), (18..21, 16), (23..24, 19)]);
}
