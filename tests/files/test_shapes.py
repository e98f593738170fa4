"""Sets of other shapes, from CIFAR's files and from arrays, and presets on them."""

import json

import numpy as np
import pytest
from sets import Part, each, gz, idx_files, mnist, noise, npy, npz, pack_2, sha256, tarred, zipped
from users import last, losses, one, softmax

TRAIN, TEST = noise(20), noise(6)
# These bytes, after a label of 0, are also the start of an IDX file.
TRAIN.images[0, 0, 0, :3], TRAIN.labels[0] = (0, 8, 3), 0
NAMES = ["plane", "Käfer", "<b>bird</b>", "=cat", "roe deer", "dog", "frog", "horse", "ship", "truck"]


def records(part, coarse=False):
    labels = [part.labels // 5, part.labels] if coarse else [part.labels]
    return np.column_stack([*labels, part.images.reshape(len(part.labels), -1)]).astype(np.uint8).tobytes()


def batch(number):
    return records(Part(*(array[4 * number - 4 :][:4] for array in TRAIN)))


# In the order of the real archive.
CIFAR = {
    "data_batch_1.bin": batch(1),
    "batches.meta.txt": "\n".join([*NAMES, "", ""]).encode(),
    **{f"data_batch_{number}.bin": batch(number) for number in (2, 4, 3)},
    "test_batch.bin": records(TEST),
    "readme.html": b'<meta HTTP-EQUIV="REFRESH">',
    "data_batch_5.bin": batch(5),
}
ARCHIVE = gz(tarred(each(CIFAR, "cifar-10-batches-bin/{}".format)))


def channels_last(images):
    return images.transpose(0, 2, 3, 1)


FORMS = {
    "folder": CIFAR,
    "tar.gz": {"cifar-10-binary.tar.gz": ARCHIVE},
    "tar": {"a": tarred(CIFAR)},
    "zip": {"a.zip": zipped(CIFAR)},
    "the archive beside its folder": each(CIFAR, "unpacked/{}".format) | {"a.tgz": ARCHIVE},
    "names from Windows": CIFAR | {"batches.meta.txt": "\r\n".join(NAMES).encode("utf-16")},
    "channels first": {"a.npz": npz(TRAIN, TEST), "class_names.npy": npy(np.array(NAMES))},
    "channels last": {"a.npz": npz(TRAIN, TEST, images=channels_last), "classes.txt": CIFAR["batches.meta.txt"]},
    "floats": {"a.npz": npz(TRAIN, TEST, images=lambda x: x / 255), "classes.txt": CIFAR["batches.meta.txt"]},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_documented_blob(user, form):
    user.output("data", "add", "mine", user.write(FORMS[form]))
    blob = pack_2(TRAIN, TEST, NAMES)
    assert (user.library() / sha256(blob)).read_bytes() == blob


def test_cifar_100_has_its_fine_labels(user):
    train, test, names = noise(90, classes=100), noise(3, classes=100), [f"fine {at}" for at in range(100)]
    files = {"train.bin": records(train, True), "test.bin": records(test, True)}
    files |= {"fine_label_names.txt": "\n".join(names).encode(), "coarse_label_names.txt": b"coarse\n" * 20}
    assert user.inspect(files)["digest"] == sha256(pack_2(train, test, names))


@pytest.mark.parametrize(("shape", "classes"), [((1, 5, 9), 2), ((1, 28, 28), 300), ((2, 9, 5), 2), ((4, 6, 7), 2)])
def test_idx_and_arrays_of_any_shape(user, shape, classes):
    parts = noise(8, shape, classes), noise(3, shape, classes)
    files = idx_files(*(Part(part.images.squeeze(), part.labels.astype("i4")) for part in parts))
    assert user.inspect(files)["digest"] == sha256(pack_2(*parts))
    swapped = user.write({"a.npz": npz(*parts, images=lambda x: x.transpose(0, 3, 2, 1))}, "swapped")
    summary = json.loads(user.output("data", "inspect", swapped, "--transpose", "--json"))
    assert summary["digest"] == sha256(pack_2(*parts))


def test_images_of_0_and_1_before_brighter_ones_keep_their_bytes(user):
    train = noise(5)
    train.images[:2] %= 2
    assert user.inspect({"a.npz": npz(train, TEST)})["digest"] == sha256(pack_2(train, TEST))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (CIFAR | {"data_batch_3.bin": batch(3)[:-1]}, "data_batch_3.bin, image 4: it is cut short"),
        (CIFAR | {"data_batch_3.bin": b""}, "data_batch_3.bin: it is empty"),
        (CIFAR | {"data_batch_3.bin": b"\x0a" + batch(3)[1:]}, "data_batch_3.bin, image 1: its label is none"),
        ({"a.tar.gz": ARCHIVE[:-9000]}, "cut short"),
        ({"a.tar.gz": ARCHIVE[:-6] + b"\0\0" + ARCHIVE[-4:]}, "damaged"),
        ({"a.tar": tarred(CIFAR)[: 512 + 25 * 512]}, "a.tar: it is cut short"),
        ({"data_batch_1": b"\x80\x02}q\x01(U\x04data"}, "data_batch_1: it is cut short"),
    ],
    ids=["cut", "empty", "label", "cut archive", "checksum", "cut between files", "pickle"],
)
def test_damaged_cifar(user, files, words):
    assert words in user.cannot_add(files)


def test_inspect_shows_shape_statistics_and_names_and_leaves_a_wrong_list_out(user):
    text = user.output("data", "inspect", user.write(CIFAR | {"batches.meta.txt": b"\x1b[2Jred\n" + b"x\n" * 9}))
    assert f"The images are 3×32×32, with mean {(TRAIN.images[:, 0].mean() / 255).round(4)}, " in text
    assert "[2Jred" in text and "\x1b" not in text
    summary = user.inspect({"batches.meta.txt": b"one\ntwo\n"})
    assert summary["class_names"] == [] and any("2 names for 10 classes" in note for note in summary["notes"])


def test_a_preset_adapts_and_its_printed_spec_trains_alike(user):
    data = ["--data", user.write({"flowers.npz": npz(noise(20, (3, 9, 12), 5), noise(6, (3, 9, 12), 5))})]
    printed = user.run("spec", "softmax", *data)
    assert "its input is 3×9×12; its last layer has 5 units; its mean" in printed.stderr
    summary = user.inspect({})
    assert [json.loads(printed.stdout)["data"][key] for key in ("mean", "std")] == [summary["mean"], summary["std"]]
    adapted, from_file = (
        user.events("train", "softmax", *data, "--device", "cpu"),
        user.train(printed.stdout.encode(), *data),
    )
    assert one(adapted, "started")["spec_digest"] == one(from_file, "started")["spec_digest"]
    assert losses(adapted) == losses(from_file) and last(adapted, "evaluated")["total"] == 6


def test_a_spec_in_a_file_is_not_adapted(user):
    data = ["--data", user.write(CIFAR)]
    assert "set `units` to 10" in user.refusal("train", user.spec(softmax(3)), *data)
    assert "use one for each channel" in user.refusal("train", user.spec(softmax(data={"mean": [0, 0]})), *data)
    assert one(user.train(softmax(), *data), "started")["spec"]["data"]["mean"] == 0.1307


def test_a_spec_in_a_file_is_checked_on_the_images_of_its_set(user):
    files = user.write(CIFAR)
    colour = {"mean": [0.4, 0.5, 0.6]}
    spec = softmax(data=colour) | {"augment": {"crop": 30}}
    assert one(user.train(spec, "--data", files), "started")["parameters"] == 10 * (3 * 30 * 30 + 1)
    user.output("data", "add", "colour", files)
    assert one(user.train(softmax(data=colour | {"dataset": "Colour"})), "started")["spec"]["data"]["source"]
    misspelt = user.spec(spec | {"epoch": 1})
    assert "did you mean `epochs`" in user.refusal("train", misspelt, "--data", "no-such-file")


def test_a_preset_of_release_1_stays_as_it_is_on_a_set_like_mnist(user):
    done = user.run("spec", "lenet", "--data", user.write(idx_files(mnist("train", 28))))
    spec, plain = json.loads(done.stdout), json.loads(user.output("spec", "lenet"))
    assert spec["data"].pop("source") and spec["data"].pop("dataset") and plain["data"].pop("dataset")
    assert spec == plain and "adapted" not in done.stderr


def test_first_weights_keep_their_normalisation(user):
    bright = user.write({"a.npz": npz(TRAIN, TEST, images=lambda x: x | 128)}, "bright")
    first = one(user.events("train", "softmax", "--data", bright, "--device", "cpu", "--save", "first"), "started")
    spec = json.loads(user.output("spec", "softmax", "--data", user.write(CIFAR), "--init", "first"))
    assert spec["data"]["mean"] == first["spec"]["data"]["mean"] and min(spec["data"]["mean"]) > 0.7


def test_the_summary_of_a_spec(user):
    lines = user.output("spec", "resnet18", "--summary").splitlines()
    assert lines[2].split() == ["0", "conv2d", "conv1", "64×112×112", "9,408", "236,027,904"]
    assert lines[-3].startswith("11,689,512 parameters") and lines[-1].startswith("A batch of 32 needs")
    assert "input 1×28×28" in " ".join(user.output("spec", "resnet18", "--data", "mnist", "--summary").split())


def test_batches_of_different_numbers_are_never_taken_for_copies(user):
    assert user.inspect(CIFAR | {"data_batch_2.bin": batch(1), "data_batch_1 (2).bin": batch(1)})["train"] == 20
