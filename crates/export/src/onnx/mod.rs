//! A trained net as an ONNX model, which does with a set's images what an evaluation does.

mod messages;

use std::f32::consts::SQRT_2;

use derby_graph::{BATCH_NORM_EPSILON, Operation, Operator, Pointwise, Shape, Window};
use derby_spec::{Spec, Weights};
use prost::Message;
use serde_json::json;

use self::messages::{Attribute, Entry, FLOAT, Graph, INT64, Model, Node, OperatorSetId, Tensor, ValueInfo};

/// This set of operators, from 2020, has all that is needed, and runtimes on small devices have it too.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

const INPUT: &str = "images";
const OUTPUT: &str = "logits";

/// Returns the model's file. Its input is `[batch, channels, rows, columns]` from 0 to 1, and its output the logits.
pub fn onnx_model(spec: &Spec, weights: &Weights, class_names: &[String]) -> Vec<u8> {
    let net = spec.graph();
    let Shape { channels, rows, columns, .. } = spec.image_shape();
    let mut graph = Graph {
        name: spec.name().filter(|name| !name.is_empty()).unwrap_or("net").into(),
        input: vec![ValueInfo::batch(INPUT, &[channels, rows, columns])],
        output: vec![ValueInfo::batch(OUTPUT, &[net.output().shape.size()])],
        ..Graph::default()
    };
    // The name of each of the net's values, by its number.
    let mut values = vec![graph.prepare(spec)];
    for operation in net.operations() {
        let mut inputs: Vec<_> = operation.inputs.iter().map(|input| values[input.number].clone()).collect();
        for tensor in weights.layer(operation.layer) {
            inputs.push(graph.floats(&operation.tensor_name(tensor.name), &tensor.shape, &tensor.values));
        }
        values.push(graph.operation(operation, inputs));
    }
    // Each node feeds a later one, so the last gives the net's output.
    if let Some(last) = graph.node.last_mut() {
        last.output = vec![OUTPUT.into()];
    }
    let names = (!class_names.is_empty()).then(|| ("class_names", json!(class_names).to_string()));
    let metadata = [("spec", spec.to_json())].into_iter().chain(names);
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "Digit Derby".into(),
        graph,
        opset_import: vec![OperatorSetId { domain: String::new(), version: OPSET }],
        metadata_props: metadata.map(|(key, value)| Entry { key: key.into(), value }).collect(),
    };
    model.encode_to_vec()
}

/// Each method returns the name of the value that it adds. Only a layer's tensors have a dot in theirs, so whatever a
/// layer is called, no two names are the same.
impl Graph {
    /// Takes the central window of the padded image, and normalises it.
    fn prepare(&mut self, spec: &Spec) -> String {
        let (image, window, pad) = (spec.image_shape(), spec.input_shape(), spec.augment().pad);
        let mut value = INPUT.to_owned();
        if window != image {
            let margins = [(image.rows, window.rows), (image.columns, window.columns)];
            let [top, left] = margins.map(|(side, seen)| (side + 2 * pad - seen) / 2);
            if pad > 0 {
                let pads = self.integers("pads", &[0, 0, pad, pad, 0, 0, pad, pad]);
                value = self.node("Pad", [value, pads], []);
            }
            let starts = self.integers("starts", &[top, left]);
            let ends = self.integers("ends", &[top + window.rows, left + window.columns]);
            let axes = self.integers("axes", &[2, 3]);
            value = self.node("Slice", [value, starts, ends, axes], []);
        }
        for (which, (operator, name)) in [("Sub", "mean"), ("Div", "std")].into_iter().enumerate() {
            let each: Vec<_> = (0..image.channels).map(|channel| spec.normalisation(channel)[which] as f32).collect();
            let operand = self.floats(name, &[image.channels, 1, 1], &each);
            value = self.node(operator, [value, operand], []);
        }
        value
    }

    /// `inputs` end with the operation's tensors, whose order is ONNX's too.
    fn operation(&mut self, operation: &Operation, mut inputs: Vec<String>) -> String {
        let sliding = |Window { size, stride, padding }| {
            [("kernel_shape", &[size; 2][..]), ("strides", &[stride; 2]), ("pads", &[padding; 4])]
                .map(|(name, values)| Attribute::ints(name, values))
        };
        match operation.operator {
            Operator::Conv2d { window, bias: _ } => self.node("Conv", inputs, sliding(window)),
            Operator::Linear { bias: _ } => self.node("Gemm", inputs, [Attribute::int("transB", 1)]),
            Operator::MaxPool(window) => self.node("MaxPool", inputs, sliding(window)),
            Operator::AvgPool(window) => {
                let attributes = sliding(window).into_iter().chain([Attribute::int("count_include_pad", 1)]);
                self.node("AveragePool", inputs, attributes)
            }
            Operator::GlobalAvgPool => self.node("GlobalAveragePool", inputs, []),
            Operator::Add => self.node("Add", inputs, []),
            Operator::BatchNorm => {
                self.node("BatchNormalization", inputs, [Attribute::float("epsilon", BATCH_NORM_EPSILON as f32)])
            }
            Operator::Pointwise(Pointwise::Flatten) => self.node("Flatten", inputs, []),
            Operator::Pointwise(Pointwise::Relu) => self.node("Relu", inputs, []),
            Operator::Pointwise(Pointwise::Tanh) => self.node("Tanh", inputs, []),
            Operator::Pointwise(Pointwise::Sigmoid) => self.node("Sigmoid", inputs, []),
            Operator::Pointwise(Pointwise::Dropout(_)) => inputs.remove(0),
            Operator::Pointwise(Pointwise::Gelu) => self.gelu(inputs.remove(0)),
        }
    }

    /// Computes `x·(erf(x/√2) + 1)/2`, since ONNX's own `Gelu` needs operator set 20.
    fn gelu(&mut self, x: String) -> String {
        let number = self.node.len();
        let [root, one, half] = [("root", SQRT_2), ("one", 1.0), ("half", 0.5)]
            .map(|(name, value)| self.floats(&format!("{name}_{number}"), &[], &[value]));
        let scaled = self.node("Div", [x.clone(), root], []);
        let erf = self.node("Erf", [scaled], []);
        let sum = self.node("Add", [erf, one], []);
        let product = self.node("Mul", [x, sum], []);
        self.node("Mul", [product, half], [])
    }

    fn node(
        &mut self,
        operator: &str,
        inputs: impl Into<Vec<String>>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> String {
        let name = format!("{operator}_{}", self.node.len());
        self.node.push(Node {
            input: inputs.into(),
            output: vec![name.clone()],
            name: name.clone(),
            op_type: operator.into(),
            attribute: attributes.into_iter().collect(),
        });
        name
    }

    fn floats(&mut self, name: &str, shape: &[usize], values: &[f32]) -> String {
        self.constant(name, shape, FLOAT, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn integers(&mut self, name: &str, values: &[usize]) -> String {
        let bytes = values.iter().flat_map(|&value| (value as i64).to_le_bytes());
        self.constant(name, &[values.len()], INT64, bytes.collect())
    }

    fn constant(&mut self, name: &str, shape: &[usize], data_type: i32, raw_data: Vec<u8>) -> String {
        let dims = shape.iter().map(|&size| size as i64).collect();
        self.initializer.push(Tensor { dims, data_type, name: name.into(), raw_data });
        name.into()
    }
}
