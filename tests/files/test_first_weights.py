"""`--init`: weights from `--save` and from real PyTorch."""

import pytest
import reference
import torch
from safetensors.torch import load_file, save_file
from sets import TRAIN, idx_files
from users import losses, one, softmax

LAYERS = [
    {"type": "conv2d", "channels": 2, "kernel": 5, "stride": 3},
    {"type": "batch_norm"},
    {"type": "relu"},
    {"type": "flatten"},
    {"type": "linear", "units": 10},
]
# One batch is the whole set, so an epoch does not depend on its order.
SPEC = softmax(layers=LAYERS, batch_size=28, epochs=1, optimizer={"type": "sgd", "lr": 0.1})


@pytest.fixture
def data(user):
    return ["--data", user.write(idx_files())]


def test_a_run_goes_on_from_saved_weights(user, data):
    both = user.train(SPEC | {"epochs": 2}, *data, "--save", "both")
    first = user.train(SPEC, *data, "--save", "first")
    second = user.train(SPEC, *data, "--init", "first", "--save", "second")
    assert losses(first) + losses(second) == pytest.approx(losses(both), rel=1e-4)
    ours, theirs = (load_file(user.folder / name) for name in ("second", "both"))
    for name in ("0.weight", "1.running_mean", "1.running_var", "4.bias"):
        torch.testing.assert_close(ours[name], theirs[name], atol=1e-5, rtol=1e-4)
    assert one(second, "started")["spec_digest"] != one(first, "started")["spec_digest"]
    assert "--init" in user.refusal("train", user.spec(one(second, "started")["spec"]), *data)
    assert losses(user.events("race", "spec.json", "--lane", "cpu", *data, "--init", "first")) == losses(second)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_weights_from_pytorch_give_its_loss(user, data, dtype):
    torch.manual_seed(1)
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(1, 2, 5, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(128, 10)).to(
        dtype
    )
    save_file(model.state_dict(), user.folder / "theirs")
    images = (torch.tensor(TRAIN.images, dtype=dtype)[:, None] / 255 - 0.1307) / 0.3081
    loss = nn.functional.cross_entropy(model(images), torch.tensor(TRAIN.labels).long()).item()
    assert losses(user.train(SPEC, *data, "--init", "theirs")) == pytest.approx([loss], rel=1e-5)


def test_a_head_is_replaced_only_if_asked_and_if_its_classes_differ(user, data):
    def spec(classes):
        return SPEC | {"layers": [*LAYERS[:-1], {"type": "linear", "units": classes}, {"type": "batch_norm"}]}

    def start_from(classes, *options):
        state = reference.build(spec(classes) | {"seed": 7}).state_dict()
        save_file(state, user.folder / "theirs")
        user.train(
            spec(10) | {"optimizer": {"type": "sgd", "lr": 0}}, *data, "--init", "theirs", "--save", "ours", *options
        )
        return state, load_file(user.folder / "ours")

    theirs, ours = start_from(26, "--replace-head")
    assert torch.equal(ours["0.weight"], theirs["0.weight"])
    assert torch.equal(ours["4.weight"], reference.build(spec(10))[4].weight)
    assert "--replace-head" in user.refusal("train", "spec.json", *data, "--init", "theirs")
    assert "--init" in user.refusal("train", "spec.json", *data, "--replace-head")
    theirs, ours = start_from(10, "--replace-head")
    assert torch.equal(ours["4.weight"], theirs["4.weight"])


def cut_short(state, path):
    save_file(state, path)
    path.write_bytes(path.read_bytes()[:-9])


def changed(**tensors):
    return lambda state, path: save_file(state | tensors, path)


FAULTS = {
    "cut short": (cut_short, "cut short"),
    "empty": (lambda _, path: path.touch(), "not safetensors"),
    "missing": (lambda *_: None, "No such file"),
    "a pointer": (lambda _, path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
    "a checkpoint": (lambda _, path: path.write_bytes(b"DERBY-CHECKPOINT" + bytes(99)), "train --resume"),
    "Keras's": (lambda _, path: path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99)), "HDF5, as Keras saves"),
    "no tensors": (lambda _, path: torch.save({"epoch": 1}, path), "holds no tensors"),
    "another net": (lambda _, path: save_file(reference.build(softmax()).state_dict(), path), "no `0.weight`"),
    "another shape": (changed(**{"4.bias": torch.zeros(26)}), "`4.bias` is [26], and layer 4 (linear) needs [10]"),
    "a layer too many": (changed(**{"6.bias": torch.zeros(3)}), "`6.bias` belongs to no layer"),
    "whole numbers": (changed(**{"4.bias": torch.zeros(10).char()}), "model.float()"),
    "diverged": (changed(**{"4.bias": torch.full([10], torch.nan)}), "not finite"),
    "a newer version": (lambda state, path: save_file(state, path, {"derby_version": "2"}), "upgrade"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_weights_that_do_not_fit(user, fault):
    write, cause = FAULTS[fault]
    write(reference.build(SPEC).state_dict(), user.folder / "theirs.bin")
    message = user.refusal("train", user.spec(SPEC), "--init", "theirs.bin")
    assert "theirs.bin" in message and cause in message
