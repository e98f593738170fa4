"""Trained ResNets: the real `timm/resnet18.a1_in1k` through `predict`, `--init`, `--replace-head` and `--save`."""

import json
from pathlib import Path

import numpy as np
import pytest
import reference
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from users import last, losses

RESNET_18 = json.loads((Path(__file__).resolve().parents[2] / "assets/presets/resnet18.json").read_text())
# Small images keep these tests quick. The net and its weights are the same at any size.
SHAPE = [3, 64, 64]


@pytest.fixture(scope="module")
def trained():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


def form_of(tensors):
    return {name: (tensor.dtype, tensor.shape) for name, tensor in tensors.items()}


@pytest.mark.parametrize("shape", [SHAPE, pytest.param([3, 224, 224], marks=pytest.mark.thorough)], ids=str)
def test_timms_file_gives_pytorchs_losses_and_is_saved_in_its_own_form(user, trained, shape):
    data = RESNET_18["data"] | {"synthetic": {"shape": shape, "classes": 1000, "train": 4, "test": 1}}
    spec = RESNET_18 | {"data": data, "optimizer": {"type": "sgd", "lr": 0}}
    events = user.train(spec, "--init", trained, "--save", "saved")
    theirs, model = load_file(trained), reference.build(spec, shape)
    for name, tensor in reference.tensors(model).items():
        tensor.copy_(theirs[name])
    expected = reference.train(spec, model=model)
    assert losses(events) == pytest.approx(expected["losses"], abs=1e-4)
    assert last(events, "evaluated")["loss"] == pytest.approx(expected["evaluations"][-1]["loss"], abs=1e-4)
    saved = load_file(user.folder / "saved")
    assert form_of(saved) == form_of(theirs)
    assert torch.equal(saved["layer3.0.downsample.0.weight"], theirs["layer3.0.downsample.0.weight"])


@pytest.mark.parametrize("side", [64, pytest.param(224, marks=pytest.mark.thorough)])
def test_timms_file_gives_pytorchs_logits(user, trained, side):
    data = RESNET_18["data"] | {"synthetic": {"shape": [3, side, side], "classes": 1000, "train": 4, "test": 1}}
    spec = RESNET_18 | {"data": data, "augment": {}}
    dice = np.random.default_rng(0)
    # Coarse noise is smooth, as a photo is, and so reaches the deep layers.
    noise = (dice.integers(256, size=(grain, grain, 3), dtype=np.uint8) for grain in (4, 12, side))
    pictures = [Image.fromarray(pixels).resize((side, side)) for pixels in noise]
    for index, picture in enumerate(pictures):
        picture.save(user.folder / f"{index}.png")
    lines = user.events("predict", trained, "0.png", "1.png", "2.png", "--spec", user.spec(spec))
    theirs, model = load_file(trained), reference.build(spec, [3, side, side]).double().eval()
    for name, tensor in reference.tensors(model).items():
        tensor.copy_(theirs[name])
    images = torch.tensor((np.stack(pictures) / 255 - data["mean"]) / data["std"]).permute(0, 3, 1, 2)
    assert np.array([line["logits"] for line in lines]) == pytest.approx(model(images).detach().numpy(), abs=1e-4)


def test_a_preset_is_tuned_on_other_classes_with_a_fresh_head(user, trained):
    images = np.random.default_rng(0).integers(256, size=(9, 40, 40, 3), dtype=np.uint8)
    labels = np.arange(9) % 3
    np.savez(user.folder / "flowers.npz", x_train=images[:6], y_train=labels[:6], x_test=images[6:], y_test=labels[6:])
    command = ["train", "resnet18", "--device", "cpu", "--data", "flowers.npz", "--init", trained]
    message = user.refusal(*command)
    assert "`fc.weight` is for 1000 classes" in message and "has 3" in message and "--replace-head" in message

    done = user.run(*command, "--replace-head", "--json", "--save", "tuned")
    assert done.returncode == 0 and "starts afresh with 3" in done.stderr, done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines()]
    spec, theirs = events[0]["spec"], load_file(trained)
    assert spec["data"]["mean"] == RESNET_18["data"]["mean"]
    parts = [(torch.tensor(images[part]).permute(0, 3, 1, 2), torch.tensor(labels[part])) for part in np.s_[:6, 6:]]
    model = reference.build(spec, [3, 40, 40])
    for name, tensor in reference.tensors(model).items():
        if not name.startswith("fc."):
            tensor.copy_(theirs[name])
    assert losses(events)[0] == pytest.approx(reference.train(spec, parts=parts, model=model)["losses"][0], abs=1e-4)
    assert form_of(load_file(user.folder / "tuned")).keys() == theirs.keys()
