//! Specs as people type them: in Python, in a word processor, and in Keras's and PyTorch's words.

use derby_spec::Spec;

const SPEC: &str = r#"{
  "name": "it’s “mine”", // it's a comment
  "layers": [{"type": "conv2d", "channels": 2, "kernel": 3}, {"type": "flatten"}, {"type": "linear", "units": 10}],
  "optimizer": {"type": "sgd", "lr": 0.001, "momentum": 0.9, "nesterov": true},
  "schedule": {"type": "cosine"}, "batch_size": 64, "epochs": 1
}"#;

#[track_caller]
fn refusal(text: &str) -> String {
    Spec::read(text).expect_err(text).to_string()
}

/// Makes each change to a valid spec in turn.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    for (from, to, expected) in cases {
        let message = refusal(&SPEC.replacen(from, to, 1));
        assert!(message.contains(expected), "{to}: {message:?} lacks {expected:?}");
    }
}

#[test]
fn pythons_literals() {
    check(&[
        ("true", "True", "line 4 column 74 has Python's `True`; write `true`"),
        ("0.9", "None", "Python's `None`; write `null`"),
        ("0.001", ".001", "`.001`, a number as Python writes it; write 0.001"),
        ("0.001", "1.", "write 1"),
        ("64", "1_024", "write 1024"),
        ("64", "2 * 32", "arithmetic"),
        ("0.001", "1/255", "arithmetic"),
        ("\"sgd\"", "'sgd'", "single quotes"),
        ("\"kernel\": 3", "\"kernel\": (3, 3)", "a Python tuple"),
        ("\"lr\": ", "lr=", "write \"lr\":"),
        ("\"lr\"", "lr", "`lr` without quotes"),
        ("{\"type\": \"flatten\"}", "nn.Flatten()", "a Python call, `nn.Flatten(…)`"),
        ("{", "spec = {", "`spec` outside the spec"),
    ]);
}

#[test]
fn text_from_documents_and_chats() {
    check(&[
        ("\"sgd\"", "“sgd”", "line 4 column 25 has curly quotes"),
        ("\"sgd\"", "\"sgd”", "text that ends in curly quotes"),
        (", \"lr", ",\u{a0}\"lr", "a non-breaking"),
        (", \"lr", ",\u{200b}\"lr", "zero-width"),
        ("0.001", "1e−3", "a typographic dash"),
        ("0.9", "90%", "a percentage"),
        ("{", "{\\rtf1 {", "rich text"),
        // Neither the name's quotes nor the comment's apostrophe is blamed for another fault.
        ("64,", "64", "expected `,` or `}` at line 5"),
    ]);
    assert!(refusal(&format!("Here's one:\n```json\n{SPEC}\n```")).contains("line 2 is a Markdown fence; keep only"));
    assert!(refusal("layers:\n  - type: flatten\n").contains("YAML"));
    assert!(refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n").contains("Git LFS pointer"));
}

#[test]
fn keras_and_pytorchs_words() {
    check(&[
        ("flatten", "softmax", "unknown type `softmax`; remove it: the loss applies softmax itself"),
        ("flatten", "nn.LogSoftmax", "remove it"),
        ("flatten", "softmx", "remove it"),
        ("flatten", "Dense", "did you mean `linear`?"),
        ("flatten", "MaxPooling2D", "did you mean `max_pool`?"),
        ("flatten", "AvgPool2d", "did you mean `avg_pool`?"),
        ("flatten", "BatchNormalization", "did you mean `batch_norm`?"),
        ("flatten", "selu", "there is no such activation"),
        ("flatten", "Input", "remove it"),
        ("{\"type\": \"flatten\"}", "\"flatten\"", "such as {\"type\": \"flatten\"}"),
        ("10", "10, \"activation\": \"softmax\"", "remove it: the loss applies softmax itself"),
        ("10", "10, \"activation\": \"ReLU\"", "add the layer {\"type\": \"relu\"} after this one"),
        ("10", "10, \"in_features\": 784", "remove it, since a layer's input follows"),
        ("2, ", "2, \"in_channels\": 1, ", "remove it, since a layer's input follows"),
        ("channels", "out_channels", "did you mean `channels`?"),
        ("units", "out_features", "did you mean `units`?"),
        ("3}", "[3, 3]}", "write just 3"),
        ("3}", "3, \"padding\": \"same\"}", "write half of the window's side"),
        ("3}", "3, \"strides\": 2}", "did you mean `stride`?"),
        ("\"lr", "\"learning_rate", "did you mean `lr`?"),
        ("sgd", "RMSprop", "there is no such optimizer"),
        ("cosine", "StepLR", "did you mean `step`?"),
        ("\"epochs", "\"learning_rate\": 1, \"epochs", "put it in the optimizer"),
        ("\"epochs", "\"loss\": \"mse\", \"epochs", "always softmax cross-entropy"),
        ("\"epochs", "\"num_epochs", "did you mean `epochs`?"),
    ]);
}

#[test]
fn only_a_slip_gets_a_guess() {
    check(&[
        ("flatten", "faltten", "did you mean `flatten`?"),
        ("sgd", "sdg", "did you mean `sgd`?"),
        ("batch_size", "batchSize", "did you mean `batch_size`?"),
        ("flatten", "lstm", "unknown type `lstm`; the types here are conv2d, max_pool,"),
        ("flatten", "min_pool", "the types here are"),
        ("flatten", "sigma", "the types here are"),
        ("momentum", "nest", "the fields here are type, lr, momentum, nesterov, weight_decay"),
    ]);
}

#[test]
fn a_schema_changes_nothing() {
    let [plain, with_schema] =
        ["{", r#"{"$schema": "spec.schema.json","#].map(|start| Spec::read(SPEC.replacen('{', start, 1)).unwrap());
    assert_eq!((plain.digest(), plain.to_json()), (with_schema.digest(), with_schema.to_json()));
}
