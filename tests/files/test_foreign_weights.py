"""Weights as other programs save them: with `torch.save`, in half precision, and under other names."""

import argparse
import io
import json
import os
import random
from collections import OrderedDict

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save
from test_mutations import damage
from torch import nn
from users import softmax

SAME = [{"type": "conv2d", "channels": 2, "kernel": 3}, {"type": "batch_norm"}]
SPEC = softmax(3, data={"synthetic": {"shape": [1, 8, 8], "classes": 3, "train": 4, "test": 1}})
SPEC["layers"][:0] = SAME * 3
PATHS = ["0", "1", "2", "3", "4", "5", "7"]
USUAL = ["conv1", "bn1", "conv2", "bn2", "conv3", "bn3", "fc"]
UNNUMBERED = ["stem", "norm", "middle", "another", "last", "again", "head"]


def net(names=PATHS, classes=3):
    torch.manual_seed(0)
    pairs = [(nn.Conv2d(channels, 2, 3), nn.BatchNorm2d(2)) for channels in (1, 2, 2)]
    model = nn.Sequential(OrderedDict(zip(names, [*sum(pairs, ()), nn.Linear(8, classes)], strict=True)))
    for tensor in model.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape))
    return model


def state(names=PATHS, prefix="", classes=3):
    return net(names, classes).state_dict(prefix=prefix)


def pickled(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def legacy(value):
    return pickled(value, _use_new_zipfile_serialization=False)


def checkpoint(key, tensors):
    optimizer = torch.optim.Adam(weights := [torch.ones(2, requires_grad=True)])
    weights[0].sum().backward()
    optimizer.step()
    others = {"epoch": 3, "best": np.float64(0.5), "args": argparse.Namespace(lr=1), "rng": torch.get_rng_state()}
    return {key: tensors, "optimizer": optimizer.state_dict()} | others


def load(user, file):
    """Gives the net's tensors as Digit Derby has read them, and its notes."""
    user.write({"theirs": file}, ".")
    done = user.run("export", "theirs", "--spec", user.spec(SPEC), "--pytorch", "train.py")
    assert done.returncode == 0, done.stderr
    return load_file(user.folder / "train.py.safetensors"), done.stderr


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    assert all(torch.equal(ours[name], theirs[name].float()) for name in ours if "num_batches" not in name)


FORMS = {
    "zip": (lambda: pickled(state()), ""),
    "legacy": (lambda: legacy(state()), ""),
    "protocol 4": (lambda: pickled(state(UNNUMBERED), pickle_protocol=4), "`last` → layer 4"),
    "parameters": (lambda: pickled(net().state_dict(keep_vars=True)), ""),
    "channels last": (lambda: pickled(net().to(memory_format=torch.channels_last).state_dict()), ""),
    "a whole model": (lambda: pickled(net(USUAL)), "`fc` → layer 7 (linear)"),
    "a checkpoint": (lambda: pickled(checkpoint("model_state_dict", state())), "left out `optimizer`, `rng`"),
    "an old checkpoint": (lambda: legacy(checkpoint("mine", state(UNNUMBERED))), "the checkpoint's `mine`"),
    "a second net": (lambda: pickled({"ema": state(classes=9), "model": state()}), "left out `ema`"),
    "Lightning": (lambda: pickled(checkpoint("state_dict", state(prefix="model."))), "Dropped `model.`"),
    "wrappers": (lambda: save(state(prefix="module._orig_mod.")), "Dropped `module._orig_mod.`"),
    "usual names": (lambda: save(state(USUAL, "module.")), "`module.conv3` → layer 4 (conv2d)"),
    "other numbers": (lambda: save(state(["0", "1", "8", "9", "10", "11", "12"])), "`10` → layer 4"),
    "sorted as text": (lambda: pickled(dict(sorted(state(["0", "1", "8", "9", "10", "11", "12"]).items()))), "`8` →"),
    "the file's order": (lambda: pickled(state(UNNUMBERED)), "`another` → layer 3 (batch_norm)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_tensor_reaches_its_layer(user, form):
    write, note = FORMS[form]
    ours, notes = load(user, write())
    assert_same(ours, state())
    assert note in notes


@pytest.mark.parametrize("write", [save, pickled, legacy])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions(user, write, dtype):
    theirs = net().to(dtype).state_dict()
    assert_same(load(user, write(theirs))[0], theirs)


UNCLEAR = {
    "no order": lambda: save(state(UNNUMBERED)),
    "numbers against the order": lambda: pickled(state(["conv1", "bn1", "conv3", "bn2", "conv2", "bn3", "fc"])),
    "numbers that count down": lambda: save(state(["conv3", "bn1", "conv2", "bn2", "conv1", "bn3", "fc"])),
    "listed backwards": lambda: pickled(dict(reversed(state(UNNUMBERED).items()))),
}


@pytest.mark.parametrize("form", UNCLEAR)
def test_layers_of_one_shape_are_never_guessed(user, form):
    user.write({"theirs": UNCLEAR[form]()}, ".")
    message = user.refusal("spec", user.spec(SPEC), "--init", "theirs")
    assert "order is not clear" in message and "trained with" not in message
    assert "` [2, 2, 3, 3], " in message and "layer 4 (conv2d) [2, 2, 3, 3]" in message


def test_naming_the_unclear_layers_is_the_cure(user):
    spec = json.loads(json.dumps(SPEC))
    for layer, name in zip(spec["layers"][1:], UNNUMBERED[1:6], strict=False):
        layer["name"] = name
    user.write({"theirs": save(state(UNNUMBERED)), "ours": save(state())}, ".")
    theirs = json.loads(user.output("spec", user.spec(spec), "--init", "theirs"))
    assert theirs["init"] == json.loads(user.output("spec", user.spec(SPEC), "--init", "ours"))["init"]


def test_another_net_gets_both_lists_and_another_head_is_still_the_head(user):
    user.write(
        {"more": pickled(state(USUAL) | {"scale": torch.ones(1)}), "nine": pickled(state(USUAL, classes=9))}, "."
    )
    message = user.refusal("spec", user.spec(SPEC), "--init", "more")
    assert "with only scale" in message and "`conv1` [2, 1, 3, 3], `bn1` [2]" in message and "needs: layer 0" in message
    assert "`fc.weight` is for 9 classes" in user.refusal("spec", "spec.json", "--init", "nine")
    done = user.run("spec", "spec.json", "--init", "nine", "--replace-head")
    assert done.returncode == 0 and "`conv2` → layer 2" in done.stderr and "starts afresh with 3" in done.stderr


def test_nothing_in_a_pickle_is_called(user):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(user.folder / "called"),)

    assert_same(load(user, pickled({"model": state(), "hook": Call()}))[0], state())
    assert not (user.folder / "called").exists()


def test_a_file_past_a_limit_is_refused(user):
    with (user.folder / "huge").open("wb") as file:
        file.truncate((512 << 20) + 1)
    assert "limit of 512 MiB" in user.refusal("spec", user.spec(SPEC), "--init", "huge")
    header = json.dumps({str(at): {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]} for at in range(100_001)})
    user.write({"many": len(header).to_bytes(8, "little") + header.encode()}, ".")
    assert "limit of 100000 tensors" in user.refusal("spec", "spec.json", "--init", "many")


@pytest.mark.parametrize("write", [save, pickled, legacy])
def test_damage_is_read_or_refused_and_never_crashes(user, write):
    file, refusals = write(state(USUAL)), 0
    user.spec(SPEC)
    for seed in range(60):
        user.write({"theirs": damage(file, random.Random(seed))}, ".")
        done = user.run("spec", "spec.json", "--init", "theirs")
        assert done.returncode == 0 or done.returncode == 2 and "theirs" in done.stderr, (seed, done.stderr)
        refusals += done.returncode == 2
    assert refusals >= 20
