"""`export --onnx`, held to the real checker and to ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import reference
import torch
from safetensors.torch import save_file
from sets import ROOT
from users import softmax

CASES = {path.stem: json.loads(path.read_text()) for path in sorted(ROOT.glob("tests/conformance/specs/*.json"))}
OBLONG = {"synthetic": {"shape": [3, 9, 12], "classes": 10, "train": 8, "test": 8}, "mean": [0.1, 0.5, 0.9]}
ENDING = softmax()["layers"]
CASES |= {
    "an uneven crop": softmax(data=OBLONG, augment={"crop": 10, "pad": 2}),
    "a crop alone": softmax(data=OBLONG, augment={"crop": 6}),
    "a last dropout": softmax(layers=[*ENDING, {"type": "dropout", "p": 0.5}]),
    "empty branches": softmax(layers=[*ENDING, {"type": "residual", "layers": []}]),
    "names like ours": softmax(name="", layers=[{"type": "batch_norm", "name": "Sub_0"}, *ENDING]),
}


def run_onnx(path, images):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    [given] = session.get_inputs()
    assert (given.type, given.shape) == ("tensor(float)", ["batch", *images.shape[1:]])
    return session.run(["logits"], {given.name: images.astype(np.float32) / 255})[0]


@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_gives_the_oracles_logits(user, case):
    spec = CASES[case]
    data = spec.get("data", {})
    shape = data.get("synthetic", {}).get("shape", [1, 28, 28])
    torch.manual_seed(0)
    images = torch.randint(256, (3, *shape), dtype=torch.uint8)
    seen = reference.views(spec.get("augment", {}), images)
    model = reference.build(spec, seen.shape[1:]).double().eval()
    # Batch norm starts with values that would hide a mix-up of its tensors.
    for name, tensor in reference.tensors(model).items():
        if tensor.dim() == 1:
            tensor += torch.rand(len(tensor)) * (0.5 if name.endswith("var") else 0.1)
    save_file(reference.tensors(model), user.folder / "weights")
    user.output("export", "weights", "--spec", user.spec(spec), "--onnx", "model.onnx")
    mean, std = (torch.tensor(data.get(*each)).double().view(-1, 1, 1) for each in (("mean", 0.1307), ("std", 0.3081)))
    expected = model((seen.double() / 255 - mean) / std).detach().numpy()
    assert run_onnx(user.folder / "model.onnx", images.numpy()) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_an_export_that_would_do_harm_or_nothing_is_refused(user):
    weights = user.write({"w": (ROOT / "tests/formats/weights-v1.safetensors").read_bytes()}) + "/w"
    assert "--onnx" in user.refusal("export", weights)
    assert "would replace the weights" in user.refusal("export", weights, "--onnx", f"./{weights}")
    assert "the same file" in user.refusal("export", weights, "--onnx", "a", "--pytorch", "a")
    assert "cannot write" in user.refusal("export", weights, "--onnx", "a", "--pytorch", "no/a")
    assert not (user.folder / "a").exists()
    save_file({"weight": torch.ones(1)}, user.folder / "theirs")
    assert "--spec" in user.refusal("export", "theirs", "--onnx", "a")
