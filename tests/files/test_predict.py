"""A trained net after its run: on pictures, in ONNX Runtime, and trained further by its exported script."""

import gzip
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw
from sets import ROOT
from test_onnx import run_onnx
from users import User, last, softmax

# Names are text, whatever they look like.
NAMES = sorted(["cat", "Zebra", "chien d'été", '"); exit(3) #'])
LAYERS = [{"type": "conv2d", "channels": 2, "kernel": 3, "name": "stem"}, {"type": "batch_norm"}, {"type": "relu"}]
SPEC = softmax(4, data={"mean": 0.5, "std": 0.2}, augment={"crop": 10, "pad": 1, "flip": True}, epochs=3)
SPEC["layers"][:0] = LAYERS
FORMATS = ROOT / "tests/formats"


def write_pictures(folder, count, size=(12, 12), mode="RGB"):
    dice = np.random.default_rng(count)
    for label, name in enumerate(NAMES):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = dice.integers(60 * label, 60 * label + 70, (size[1], size[0], 3), dtype=np.uint8)
            Image.fromarray(pixels).convert(mode).save(folder / name / f"{index}.png")


def write_set(user, **options):
    write_pictures(user.folder / "set/train", 6, **options)
    write_pictures(user.folder / "set/val", 2, **options)


def assert_predicts_as_evaluated(user, events, weights):
    lines = user.events("predict", weights, "set/val")
    labels = [NAMES.index(line["file"].split("/")[-2]) for line in lines]
    loss = -np.log([line["probabilities"][label] for line, label in zip(lines, labels, strict=True)]).mean()
    assert len(lines) == 8 and loss == pytest.approx(last(events, "evaluated")["loss"], abs=1e-5)
    for line in lines:
        assert line["class"] == np.argmax(line["logits"]) and line["label"] == NAMES[line["class"]]
    return lines


@pytest.mark.parametrize("switches", [["--size", "12"], ["--size", "28", "--grey"]], ids=" ".join)
def test_the_file_alone_prepares_and_names_pictures_as_its_run_did(user, switches):
    write_set(user, size=(50, 37))
    events = user.train(SPEC, "--data", "set", *switches, "--save", "net")
    [first, *_] = assert_predicts_as_evaluated(user, events, "net")
    chance = f"{100 * max(first['probabilities']):.1f}%"
    assert (
        user.output("predict", "net", first["file"], "--top", "1") == f"{first['file']}: {first['label']} ({chance})\n"
    )


def test_an_agents_weights_have_their_classes_names(user):
    write_set(user)
    with user.serve() as link:
        events = user.events("race", user.spec(SPEC), "--data", "set", "--agent", f"a={link}", "--lane", "a/cpu")
        [run] = json.loads(user.output("runs", "list", "--state-dir", "agent", "--json"))
        user.output("runs", "show", run["run"], "--state-dir", "agent", "--save", "net")
    assert_predicts_as_evaluated(user, events, "net")


def test_onnx_runtime_gives_our_logits_and_has_the_names(user):
    write_set(user)
    user.train(SPEC, "--data", "set", "--save", "net")
    user.output("export", "net", "--onnx", "net.onnx")
    lines = user.events("predict", "net", "set/val")
    images = np.stack([Image.open(user.folder / line["file"]) for line in lines]).transpose(0, 3, 1, 2)
    ours = np.array([line["logits"] for line in lines])
    assert run_onnx(user.folder / "net.onnx", images) == pytest.approx(ours, rel=1e-4, abs=1e-4)
    metadata = {entry.key: entry.value for entry in onnx.load(user.folder / "net.onnx").metadata_props}
    assert json.loads(metadata["class_names"]) == NAMES


@pytest.mark.parametrize("form", ["parts", "one part", "added", pytest.param("version 1", marks=pytest.mark.thorough)])
def test_the_script_goes_on_from_the_weights_on_the_same_set_and_saves_its_own(user, form):
    write_set(user, **({"size": (28, 28), "mode": "L"} if form == "version 1" else {}))
    data = ["set/train" if form == "one part" else "set"]
    if form in ("added", "version 1"):
        user.output("data", "add", "mine", data.pop())
    # With a rate of 0 and no batch norm, the script's test loss is that of the weights that it has loaded.
    spec = SPEC | {"layers": [LAYERS[0], *SPEC["layers"][2:]], "rate_changes": [{"step": 0, "lr": 0}], "epochs": 1}
    user.train(spec | {"rate_changes": []}, "--data", *(data or ["mine"]), "--save", "first")
    events = user.train(spec, "--data", *(data or ["mine"]), "--init", "first", "--save", "net")
    user.output("export", "net", "--pytorch", "train.py")
    command = [sys.executable, user.folder / "train.py", *(user.folder / path for path in data)]
    printed = subprocess.check_output(command, env=user.env | {"CUDA_VISIBLE_DEVICES": ""}, cwd="/", text=True)
    loss = float(re.findall(r"test loss ([\d.]+)", printed)[-1])
    assert loss == pytest.approx(last(events, "evaluated")["loss"], abs=1e-5)
    shutil.rmtree(user.library(), ignore_errors=True)
    assert user.events("predict", "train.py.trained.safetensors", "set/val") == user.events("predict", "net", "set/val")


def test_released_files_are_read(user):
    Image.new("L", (9, 9)).save(user.folder / "a.png")
    [old] = user.events("predict", FORMATS / "weights-v1.safetensors", "a.png")
    assert old["label"] == str(old["class"]) and sum(old["probabilities"]) == pytest.approx(1)
    [named] = user.events("predict", FORMATS / "weights-v1-details.safetensors", "a.png")
    assert named["label"] == "night"


def test_a_bad_picture_is_named_and_the_others_are_read(user):
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    user.write({"a.png": pointer, "b.HEIC": b"\0\0\0\x18ftypheic", "Thumbs.db": b"", "._c.png": b""})
    Image.new("L", (9, 9)).save(user.folder / "set/c.JPG")
    done = user.run("predict", FORMATS / "weights-v1.safetensors", "set", "missing.png")
    assert done.returncode == 2 and done.stdout.startswith("set/c.JPG: ")
    for cause in ("a.png: it is a Git LFS pointer", "b.HEIC: it is in HEIC", "missing.png: No such", "3 of 4 pictures"):
        assert cause in done.stderr
    assert "Git LFS pointer" in user.refusal("predict", "set/a.png", "set/c.JPG")
    assert "not safetensors" in user.refusal("predict", "set/c.JPG", "set/a.png")


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """Gives a net that was trained on MNIST, and some test digits that it has not seen."""
    trainer = User(tmp_path_factory.mktemp("mnist"))
    spec = softmax(data={"train_limit": 6000, "test_limit": 20}, batch_size=32, epochs=1)
    trainer.train(spec, "--save", "net", "--threads", "1")
    with gzip.open(ROOT / "assets/mnist/t10k-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 8 * 784), np.uint8, offset=16).reshape(-1, 28, 28)
    return trainer.folder / "net", images


def on_paper(digit):
    """Puts a digit off the centre of a grainy sheet, with a speck, under uneven light."""
    sheet = Image.new("L", (200, 150), 255)
    sheet.paste(Image.fromarray(255 - digit).resize((84, 84), Image.BICUBIC), (105, 15))
    ImageDraw.Draw(sheet).rectangle((20, 130, 22, 132), 0)
    grain = np.random.default_rng(0).normal(0, 2, (150, 200))
    return Image.fromarray(((0.2 + 0.8 * np.array(sheet) / 255) * np.linspace(150, 200, 200) + grain).astype(np.uint8))


def test_a_digit_on_paper_is_read_as_mnists_own_are(user, digits):
    net, images = digits
    user.write({"own/.keep": b"", "paper/.keep": b"", "negative/.keep": b""}, ".")
    for index, digit in enumerate(images):
        Image.fromarray(digit).save(user.folder / f"own/{index}.png")
        Image.fromarray(255 - digit).save(user.folder / f"negative/{index}.png")
        on_paper(digit).save(user.folder / f"paper/{index}.jpg")

    def read(*arguments, field="class"):
        return [line[field] for line in user.events("predict", net, *arguments)]

    labels = [7, 2, 1, 0, 4, 1, 4, 9]
    assert read("own") == read("paper") == read("negative") == labels != read("paper", "--as-is")
    assert read("own", field="logits") == read("own", "--as-is", field="logits")
    assert read("own", field="logits") == read("negative", "--invert", field="logits")
    assert user.run("predict", net, "negative").stderr.count("--as-is") == 1
