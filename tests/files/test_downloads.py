"""Sets read as they are downloaded, with their labels in any usual form."""

import os
import pickle
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from downloads import arff, cifar_batch, parquet, python_2
from pictures import Files, added
from sets import (
    CLEAN,
    HEADER,
    PIXEL_NAMES,
    TEST,
    TRAIN,
    Part,
    each,
    gz,
    idx,
    idx_files,
    noise,
    npy,
    npz,
    pack,
    pack_2,
    sha256,
    table,
    tables,
    tarred,
    zipped,
)
from users import User

NAMES = ["Ankle boot", "Bag", "Coat", "Dress", "Käfer", "Pullover", "Sandal", "Shirt, long", "T-shirt/top", "Trouser"]
COLOUR = noise(20), noise(6)
THIRD = Part(255 - TEST.images, TEST.labels[::-1])
ONE_HOT = np.eye(10, dtype=int)
BY_ROW_AND_COLUMN = [f"{at // 28 + 1}x{at % 28 + 1}" for at in range(784)]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 500\n"


def cut(part: Part, start: int, end: int) -> Part:
    return Part(part.images[start:end], part.labels[start:end])


def both(write: Callable[[Part], bytes], name: str) -> Files:
    return {name.format("train"): write(TRAIN), name.format("test"): write(TEST)}


def with_labels(write: Callable[[np.ndarray], bytes], name: str = "y_{}.csv") -> Files:
    return both(lambda part: npy(part.images), "x_{}.npy") | both(lambda part: write(part.labels), name)


def unlabelled(part: Part) -> bytes:
    return table([PIXEL_NAMES, *(row[1:] for row in part.rows())])


def sorted_as_text(part: Part) -> bytes:
    rows = [["label", *BY_ROW_AND_COLUMN], *part.rows()]
    order = sorted(range(785), key=rows[0].__getitem__)
    return table([row[at] for at in order] for row in rows)


def named(part: Part) -> list[list[Any]]:
    return [[NAMES[label], *pixels] for label, *pixels in part.rows()]


LIKE_MNIST = {
    "Fortran order": {"a.npz": npz(images=np.asfortranarray)},
    "Fortran order, flat floats": {"a.npz": npz(images=lambda x: np.asfortranarray(x.reshape(-1, 784) / 255))},
    "float16": {"a.npz": npz(images=lambda x: (x / 255).astype("f2"), labels=np.float16)},
    "digits as str": {"a.npz": npz(labels=lambda y: y.astype(str))},
    "digits as bytes": {"a.npz": npz(labels=lambda y: y.astype("S3"))},
    "digits as objects": {"a.npz": npz(labels=lambda y: y.astype(str).astype(object))},
    "one-hot rows": {"a.npz": npz(labels=lambda y: np.eye(10, dtype="f4")[y])},
    "one-hot rows, wide and in Fortran order": {"a.npz": npz(labels=lambda y: np.asfortranarray(np.eye(40)[y]))},
    "QMNIST's further columns": both(lambda part: idx(part.images), "qmnist-{}-images")
    | both(
        lambda part: idx(np.column_stack([part.labels, *[np.full(len(part.labels), 99_999)] * 7]).astype("i4")),
        "qmnist-{}-labels",
    ),
    "an index before the label": {"a.npz": npz(labels=lambda y: np.column_stack([np.arange(len(y)), y]))},
    "file names beside the labels": {
        "a.npz": npz(),
        "train_files.npy": npy(np.array([f"{at}.png" for at in range(28)])),
    },
    "labels in a text file": with_labels(lambda y: table(y[:, None]), "{}_labels.txt"),
    "labels on one line": with_labels(lambda y: table([y], delimiter=" ")),
    "labels from savetxt": with_labels(lambda y: table([f"{label:.18e}"] for label in y)),
    "labels under a title": with_labels(lambda y: table([["Digits"], ["Id", "Label"], *enumerate(y)], delimiter=";")),
    "labels from pandas": with_labels(lambda y: table([["", 0], *enumerate(y)])),
    "labels from pandas, without an index": with_labels(lambda y: table([[0], *y[:, None]])),
    "labels under any heading": with_labels(lambda y: table([["Ziffer"], *y[:, None]]), "ziffern_{}.csv"),
    "labels, one-hot, in a table": with_labels(lambda y: table(ONE_HOT[y])),
    "a table of pixels and one of labels": both(unlabelled, "{}_x.csv")
    | both(lambda part: table(part.labels[:, None]), "{}_y.csv"),
    "one-hot columns": tables(
        lambda part: table(
            [
                [*(f"label_{at}" for at in range(10)), *PIXEL_NAMES],
                *([*ONE_HOT[row[0]], *row[1:]] for row in part.rows()),
            ]
        )
    ),
    "one-hot columns, last": tables(lambda part: table([*row[1:], *ONE_HOT[row[0]]] for row in part.rows())),
    "a further numbered column": tables(lambda part: table([[*HEADER, "fold1"], *([*row, 3] for row in part.rows())])),
    "1x1 to 28x28, sorted as text": tables(sorted_as_text),
    "x before y": tables(
        lambda part: table([["label", *(f"x{at % 28}y{at // 28}" for at in range(784))], *part.rows()])
    ),
    "ARFF": both(arff, "{}.arff"),
    "ARFF, sparse": both(lambda part: gz(arff(part, is_sparse=True)), "{}.arff.gz"),
    "parquet": both(lambda part: parquet(part, list("0123456789")), "mnist/{}-00000-of-00001.parquet"),
    "parquet in shards": {
        "train-00001-of-00002-ab.parquet": parquet(cut(TRAIN, 9, 28), compression="gzip"),
        "train-00000-of-00002-cd.parquet": parquet(cut(TRAIN, 0, 9), compression="none", data_page_version="2.0"),
        "validation-00000-of-00001.parquet": parquet(TEST),
        "test-00000-of-00001.parquet": parquet(THIRD, more={"label": [-1] * 10}),
    },
    "mnist.pkl.gz": {
        "mnist.pkl.gz": gz(
            pickle.dumps(tuple((x.reshape(-1, 784) / np.float32(255), y) for x, y in (TRAIN, THIRD, TEST)), 2)
        )
    },
    "three parts": {"a.npz": npz(), "x_val.npy": npy(THIRD.images), "y_val.npy": npy(THIRD.labels)},
    "a further part": idx_files() | {"more.csv": table(TRAIN.rows()[:9])},
    "two forms": {"a.zip": zipped(idx_files() | tables(lambda part: table([HEADER, *part.rows()[::-1]])))},
    "two forms, of which one is whole": idx_files() | {"all.csv": table(TEST.rows() + TRAIN.rows())},
    "an unlabelled test file": {
        "train.csv": table(TRAIN.rows()),
        "val.csv": table(TEST.rows()),
        "test.csv": unlabelled(THIRD),
    },
}
NAMED = {
    "arrays": {"a.npz": npz(labels=lambda y: np.array(NAMES)[y])},
    "a text file": with_labels(lambda y: table([NAMES[label]] for label in y)),
    "a table": tables(lambda part: table([HEADER, *named(part)])),
    "a table, last": tables(lambda part: table([*row[1:], row[0]] for row in named(part))),
    "ARFF": both(lambda part: arff(part, [f"'{name}'" for name in NAMES]), "{}.arff"),
    "parquet": both(
        lambda part: parquet(part, more={"id": range(len(part.labels)), "kind": [row[0] for row in named(part)]}),
        "{}.parquet",
    ),
}


@pytest.mark.parametrize("form", LIKE_MNIST)
def test_a_form_reads_as_the_clean_files_do(user: User, form: str) -> None:
    summary = user.inspect(LIKE_MNIST[form])
    assert summary["digest"] == CLEAN, summary


@pytest.mark.parametrize("form", NAMED)
def test_names_are_numbered_in_sorted_order(user: User, form: str) -> None:
    summary = user.inspect(NAMED[form])
    assert (summary["digest"], summary["class_names"]) == (CLEAN, NAMES)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("three parts", "set/x_val.npy with set/y_val.npy was left out"),
        ("two forms", "a.zip/train.csv was left out"),
        ("an unlabelled test file", "test.csv was left out: it has 10 images and no labels"),
        ("QMNIST's further columns", "has 8 columns, and the first gave the labels"),
    ],
)
def test_what_is_left_out_is_said(user: User, form: str, words: str) -> None:
    assert words in " ".join(user.inspect(LIKE_MNIST[form])["notes"])


def test_kaggles_digits_get_a_test_part_from_the_training_file(user: User) -> None:
    alone = user.inspect({"train.csv": table([HEADER, *TRAIN.rows()])})
    files = {
        "test.csv": unlabelled(TEST),
        "sample_submission.csv": table([["ImageId", "Label"], *([at, at % 2] for at in range(10))]),
    }
    assert user.inspect(files)["digest"] == alone["digest"]


@pytest.mark.parametrize("protocol", [None, 2, 3, 4, 5])
def test_cifar_10_as_torchvision_leaves_it(user: User, protocol: int | None) -> None:
    train, test = COLOUR
    files = {
        f"data_batch_{at + 1}": cifar_batch(cut(train, 4 * at, 4 * at + 4), protocol=protocol) for at in (3, 1, 0, 4, 2)
    }
    files |= {
        "test_batch": cifar_batch(test, protocol=protocol),
        "batches.meta": python_2({"label_names": NAMES, "num_vis": 3072}),
    }
    files = each(files, "cifar-10-batches-py/{}".format)
    assert user.inspect(files | {"cifar-10-python.tar.gz": gz(tarred(files))})["digest"] == sha256(
        pack_2(train, test, NAMES)
    )


def test_cifar_100_and_the_same_from_hugging_face(user: User) -> None:
    train, test, names = noise(9, classes=100), noise(3, classes=100), [f"fine {at}" for at in range(100)]
    files = {"train": cifar_batch(train, "fine_labels"), "test": cifar_batch(test, "fine_labels"), "file.txt~": b""}
    files["meta"] = python_2({"coarse_label_names": ["coarse"] * 20, "fine_label_names": names})
    expected = sha256(pack_2(train, test, names))
    assert user.inspect(files)["digest"] == expected
    shards = {"train/0000.parquet": parquet(train, names), "test/0000.parquet": parquet(test, names)}
    assert added(user, shards, folder="hub")[0]["digest"] == expected


def test_the_tests_pickles_are_those_of_python_2() -> None:
    with warnings.catch_warnings(action="ignore"):
        batch = pickle.loads(cifar_batch(COLOUR[1]), encoding="latin1")
    assert np.array_equal(batch["data"], COLOUR[1].images.reshape(-1, 3072))


def test_a_pickle_executes_nothing(user: User) -> None:
    class Trap:
        def __reduce__(self) -> tuple[Any, ...]:
            return os.mkdir, ("sprung",)

    assert "without images and their labels" in user.cannot_add(
        {"data_batch_1": pickle.dumps({"data": Trap(), "labels": [1]})}
    )
    assert not (user.folder / "sprung").exists()


def test_a_pickle_that_shares_and_nests_without_end_is_harmless(user: User) -> None:
    doubled = b"\x80\2]" + b"q\0h\0\x86" * 100_000 + b"."
    assert "a pickle without images" in user.cannot_add({"a.pkl": doubled})


@pytest.mark.parametrize("name", ["full_numpy_bitmap_{}.npy", "{}.npy"])
def test_a_file_for_each_class(user: User, name: str) -> None:
    classes = {"apple": noise(14, (1, 9, 9)), "hot dog": noise(21, (1, 9, 9)), "train": noise(7, (1, 9, 9))}
    summary, *parts = added(user, {name.format(own): npy(part.images) for own, part in classes.items()})
    assert summary["class_names"] == list(classes) and summary["class_counts"] == [[12, 2], [18, 3], [6, 1]]
    for image, label in (sample for part in parts for sample in zip(*part, strict=True)):
        assert any(np.array_equal(image, own) for own in list(classes.values())[label].images)


@pytest.mark.parametrize("name", ["{part}/{own}.npy", "{own}_{part}.npy"])
def test_a_file_for_each_class_and_part(user: User, name: str) -> None:
    counts = {("train", "cat"): 5, ("train", "dog"): 4, ("test", "cat"): 3, ("test", "dog"): 2}
    summary = user.inspect(
        {name.format(part=part, own=own): npy(noise(count).images) for (part, own), count in counts.items()}
    )
    assert summary["class_names"] == ["cat", "dog"] and summary["class_counts"] == [[5, 3], [4, 2]]


@pytest.mark.parametrize("brightest", [1, 20, 255])
def test_a_label_after_grey_corners_is_asked_about(user: User, brightest: int) -> None:
    dice = np.random.default_rng(0)
    parts = [
        Part(dice.integers(0, brightest + 1, (count, 28, 28), np.uint8), np.arange(count, dtype=np.uint8) % 10)
        for count in (60, 30)
    ]
    expected = sha256(pack(*(Part(part.images * (255 if brightest == 1 else 1), part.labels) for part in parts)))
    files = {name: part.rows() for name, part in zip(("train.csv", "test.csv"), parts, strict=True)}
    assert user.inspect({name: table(rows) for name, rows in files.items()})["digest"] == expected
    last = {name: table([*row[1:], row[0]] for row in rows) for name, rows in files.items()}
    assert "label may be last" in user.cannot_add(last)
    assert user.inspect(last, "--label-column", "785")["digest"] == expected


REFUSALS = {
    "several labels for an image": (
        {"a.npz": npz(labels=lambda y: ONE_HOT[y] | ONE_HOT[0])},
        "y_train.npy",
        "no class or several",
    ),
    "an ID among further columns": (
        {"a.npz": npz(labels=lambda y: np.column_stack([np.arange(len(y)), y, y]))},
        "like an ID",
        "--label-column",
    ),
    "too few labels in a text file": (with_labels(lambda y: table(y[1:, None])), "10 images", "9 labels"),
    "names that are not UTF-8": ({"a.csv": table(named(TRAIN), "cp1252")}, "a.csv, row 3", "save the file as UTF-8"),
    "a missing value in ARFF": ({"a.arff": arff(TEST).replace(b"\n0,", b"\n?,", 1)}, "a.arff, row 791", 'holds "?"'),
    "ARFF without data": ({"a.arff": arff(TEST)[:999]}, "a.arff", "before its @data"),
    "parquet, cut": ({"a.parquet": parquet(TEST)[:-9]}, "a.parquet", "cut short"),
    "parquet with Zstandard": ({"a.parquet": parquet(TEST, compression="zstd")}, "ZSTD", "Snappy"),
    "parquet with two columns": (
        {"a.parquet": parquet(TEST, more={"a": [1] * 10, "b": [2] * 10})},
        "a, b",
        "--label-column",
    ),
    "a pickle, cut": ({"data_batch_1": cifar_batch(COLOUR[1])[:9999]}, "data_batch_1: it is cut short"),
    "a pointer for a shard": (
        both(parquet, "{}-00000-of-00002.parquet") | {"train-00001-of-00002.parquet": POINTER},
        "00001",
        "Git LFS",
    ),
    "a pointer in an archive": ({"a.zip": zipped({"digits": POINTER})}, "a.zip/digits", "Git LFS"),
    "7z": ({"a.7z": b"7z\xbc\xaf\x27\x1c\0\4"}, "packed with 7z", "unpack it yourself"),
    "HDF5": ({"a.h5": b"\x89HDF\r\n\x1a\n\0"}, "HDF5", "numpy.savez"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_the_message(user: User, case: str) -> None:
    files, *words = REFUSALS[case]
    message = user.cannot_add(files)
    assert [word for word in words if word not in message] == [], message
