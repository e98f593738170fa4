"""Every form of the same samples reads as the clean files do."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest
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
    npy,
    npz,
    pack,
    sha256,
    table,
    tables,
    zipped,
)

IDX = idx_files()
STRAYS = {
    "README.md": b"# Digits\n" + b"word " * 900,
    "LICENSE": b"Do as you like.\n",
    "index.html": b"<!DOCTYPE html><p>Digits",
    "sample.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "sample_submission.csv": b"ImageId,Label\n1,0\n",
    "look.ipynb": json.dumps({"cells": list(range(900))}).encode(),
    "__init__.py": b"",
    "_SUCCESS": b"",
    ".DS_Store": b"\0\0\0\1Bud1",
    ".git/FETCH_HEAD": b"",
    "__MACOSX/._train.csv": b"\0\5\x16\7",
    "~$train.csv": b"\1",
}

FOLDERS = {
    "idx": IDX,
    "gz": each(IDX, "{}.gz".format, gz),
    "gz, already unzipped": each(IDX, "{}.gz".format),
    "gz twice": each(IDX, "{}.gz".format, lambda data: gz(gz(data))),
    "gz without its suffix": each(IDX, data=gz),
    "gz in two members": each(IDX, data=lambda data: gz(data[:9]) + gz(data[9:])),
    "a dot in the name": each(IDX, lambda name: name.replace("-idx", ".idx")),
    "a second download": each(IDX, "{} (1)".format),
    "both downloads": IDX | each(IDX, "{} (1)".format),
    "upper case": each(IDX, str.upper),
    "names that say nothing": dict(zip("dbac", IDX.values(), strict=True)),
    "names that mislead": each(IDX, "{}.csv".format),
    "parts in folders": each(IDX, lambda name: name.replace("t10k", "test").replace("-", "/", 1)),
    "torchvision": each(IDX, "MNIST/raw/{}".format) | each(IDX, "MNIST/raw/{}.gz".format, gz),
    "stray files": IDX | STRAYS,
    "idx of floats and words": idx_files(
        *(Part(part.images.astype("f4") / 255, part.labels.astype("i4")) for part in (TRAIN, TEST))
    ),
    "zip": {"digits.zip": zipped(IDX)},
    "zip, stored": {"digits": zipped(IDX, zipfile.ZIP_STORED)},
    "zip of gz": {"digits.zip": zipped(each(IDX, "MNIST/raw/{}.gz".format, gz))},
    "zip with backslashes": {"digits.zip": zipped(each(IDX, "MNIST\\raw\\{}".format))},
    "zip with stray files": {"digits.zip": zipped(IDX | STRAYS | {"empty/": b""})},
    "zip of zips": {"all.zip": zipped({f"{name}.zip": zipped({name: data}) for name, data in IDX.items()})},
    "npz": {"mnist.npz": npz()},
    "npz, stored": {"mnist.npz": npz(save=np.savez)},
    "npz in a zip": {"archive.zip": zipped({"mnist.npz": npz()})},
    "npz of float32 from 0 to 1": {"a.npz": npz(images=lambda x: x.astype("f4") / 255, labels=np.int64)},
    "npz of float64 to 255": {"a.npz": npz(images=np.float64, labels=np.float32)},
    "npz, big-endian": {"a.npz": npz(images=lambda x: x.astype(">i2"), labels=lambda y: y.astype(">u4"))},
    "npz, flat": {"a.npz": npz(images=lambda x: x.reshape(-1, 784), labels=lambda y: y[:, None])},
    "npz with a channel first": {"a.npz": npz(images=lambda x: x[:, None])},
    "npz with a channel last": {"a.npz": npz(images=lambda x: x[..., None])},
    "npy": {
        f"{axis}_{name}.npy": npy(array)
        for name, part in (("train", TRAIN), ("val", TEST))
        for axis, array in zip("Xy", part, strict=True)
    }
    | {"class_names.npy": npy(np.array(["zero", "one"]))},
    "idx with csv": {"train-x": idx(TRAIN.images), "train-y": idx(TRAIN.labels), "test.csv": table(TEST.rows())},
    "values are not validation": {"pixel_values.csv": table(TRAIN.rows()), "rest.csv": table(TEST.rows())},
}


def headed(part, pixel=int):
    return [HEADER, *part.rows(pixel)]


def label_last(rows):
    return [[*row[1:], row[0]] for row in rows]


def comma(pixel):
    return f"{pixel / 255:.4f}".replace(".", ",")


def savetxt(part, **options):
    np.savetxt(out := io.BytesIO(), part.rows(), **options)
    return out.getvalue()


def sorted_as_text(rows):
    order = sorted(range(785), key=HEADER.__getitem__)
    return [[row[at] for at in order] for row in rows]


TABLES = {
    "no header": lambda part: table(part.rows()),
    "header": lambda part: table(headed(part)),
    "header by row and column": lambda part: table(
        [["label", *(f"{at // 28 + 1}x{at % 28 + 1}" for at in range(784))], *part.rows()]
    ),
    "header of numbers": lambda part: table([range(785), *part.rows()]),
    "header from R": lambda part: table([[f"V{at + 1}" for at in range(785)], *part.rows()]),
    "header in another language": lambda part: table([["Größe", *PIXEL_NAMES], *part.rows()], "cp1252"),
    "header again further down": lambda part: table(
        [*headed(part)[:4], HEADER, *part.rows()[3:]], lineterminator=",\n"
    ),
    "label named last": lambda part: table(label_last([[" Class ", *PIXEL_NAMES], *part.rows()])),
    "label named in the middle": lambda part: table([*row[1:9], row[0], *row[9:]] for row in headed(part)),
    "columns sorted as text": lambda part: table(sorted_as_text(headed(part))),
    "an index from pandas": lambda part: table([at or "", *row] for at, row in enumerate(headed(part))),
    "a column of remarks": lambda part: table([[*HEADER, "note"], *([*row, "a,\nb"] for row in part.rows())]),
    "semicolons": lambda part: table(headed(part), delimiter=";"),
    "tabs": lambda part: table(part.rows(), delimiter="\t"),
    "a space after each comma": lambda part: table(headed(part)).replace(b",", b", "),
    "a comma after each row": lambda part: table(part.rows(), lineterminator=",\n"),
    "CRLF": lambda part: table(headed(part), lineterminator="\r\n"),
    "CR": lambda part: table(headed(part), lineterminator="\r"),
    "CR CR LF": lambda part: table(headed(part), lineterminator="\r\r\n"),
    "no last line end": lambda part: table(part.rows()).rstrip(),
    "BOM": lambda part: table(part.rows(), "utf-8-sig"),
    "BOM and a quoted header": lambda part: table(headed(part), "utf-8-sig", quoting=csv.QUOTE_NONNUMERIC),
    "UTF-16": lambda part: table(headed(part), "utf-16", delimiter="\t", lineterminator="\r\n"),
    "quotes": lambda part: table(headed(part), quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "blank rows": lambda part: table(row for full in headed(part) for row in ([], full, [""] * 785, [" "])),
    "a title": lambda part: table([["Digits, scanned in May"], [], *headed(part)]),
    "a title and no header": lambda part: table([["Digits", 2024, *[""] * 783], *part.rows()]),
    "Excel's separator line": lambda part: b"sep=;\r\n" + table(headed(part), delimiter=";"),
    "0 to 1": lambda part: table(part.rows(lambda pixel: pixel / 255)),
    "0 to 1, decimal commas": lambda part: table(headed(part, comma), delimiter=";"),
    "0 to 1, quoted decimal commas": lambda part: table(part.rows(comma)),
    "0 to 255, decimal points": lambda part: table(part.rows(float)),
    "0 to 255, decimal commas": lambda part: table(part.rows("{},0".format), delimiter="\t"),
    "savetxt": savetxt,
    "savetxt, aligned": lambda part: savetxt(part, fmt="%3d"),
    "savetxt with a header": lambda part: savetxt(part, fmt="%d", delimiter=",", header=",".join(HEADER), footer="end"),
    "gz": lambda part: gz(table(headed(part))),
}


@pytest.mark.parametrize("form", FOLDERS)
def test_a_folder(user, form):
    assert user.inspect(FOLDERS[form])["digest"] == CLEAN


@pytest.mark.parametrize("form", TABLES)
def test_a_table(user, form):
    assert user.inspect(tables(TABLES[form]))["digest"] == CLEAN


@pytest.mark.parametrize("files", [IDX, {"digits.zip": zipped(IDX)}, {"mnist.npz": npz()}], ids=["idx", "zip", "npz"])
def test_loose_files_in_any_order(user, files):
    user.write(files, ".")
    for names in (list(files), list(files)[::-1]):
        assert json.loads(user.output("data", "inspect", *names, "--json"))["digest"] == CLEAN


def test_the_summary_counts_each_class_and_names_the_files(user):
    summary = user.inspect(IDX | {"LICENSE": b"Do as you like."})
    counts = np.transpose([np.bincount(part.labels, minlength=10) for part in (TRAIN, TEST)]).tolist()
    assert [summary[key] for key in ("train", "test", "classes", "class_counts")] == [28, 10, 10, counts]
    assert summary["highest_label"] == "set/train-labels-idx1-ubyte, label 5"
    text = user.output("data", "inspect", "set")
    for fact in (
        "28 training and 10 test images in 10 classes",
        CLEAN,
        "Test images: set/t10k-images",
        "LICENSE was left",
    ):
        assert fact in text
    assert not user.stored()


def test_names_tell_parts_of_one_size_apart(user):
    train = Part(TRAIN.images[:10], TEST.labels)
    assert user.inspect(idx_files(train, TEST))["digest"] == sha256(pack(train, TEST))


def test_names_outrank_sizes(user):
    assert user.inspect(idx_files(TEST, TRAIN))["digest"] == sha256(pack(TEST, TRAIN))


@pytest.mark.parametrize("kind", [bool, np.uint8, np.float32])
def test_black_and_white_as_0_and_1(user, kind):
    stark = [Part((part.images > 127).astype(np.uint8) * 255, part.labels) for part in (TRAIN, TEST)]
    assert user.inspect({"a.npz": npz(images=lambda x: (x > 127).astype(kind))})["digest"] == sha256(pack(*stark))


def test_a_set_without_a_test_part_gets_a_stated_seeded_split(user):
    summary = user.inspect({"digits": table(TRAIN.rows())})
    assert (summary["train"], summary["test"]) == (24, 4)
    assert "one image in 7" in summary["notes"][0] and "seed 0" in summary["notes"][0]
    assert (
        user.inspect({"digits": zipped({"x": npy(TRAIN.images), "y": npy(TRAIN.labels)})})["digest"]
        == summary["digest"]
    )

    user.output("data", "add", "mine", "set")
    body, samples = (user.library() / summary["digest"]).read_bytes()[24:], []
    for count, part in ((24, body), (4, body[24 * 785 :])):
        samples += [[part[at], *part[count + 784 * at :][:784]] for at in range(count)]
    assert samples != TRAIN.rows() and sorted(samples) == sorted(TRAIN.rows())


def test_emnists_switches(user):
    files = idx_files(*(Part(part.images.transpose(0, 2, 1), part.labels + 1) for part in (TRAIN, TEST)))
    plain = user.inspect(files)
    assert plain["classes"] == 11 and any("count from 1" in note for note in plain["notes"])
    assert user.inspect(files, "--labels-from-one")["digest"] != CLEAN
    assert user.inspect(files, "--labels-from-one", "--transpose")["digest"] == CLEAN


@pytest.mark.parametrize(
    ("header", "column"),
    [([], "785"), ([[*PIXEL_NAMES, "Ziffer"]], "ziffer"), ([[*PIXEL_NAMES, "Ziffer"]], "785"), ([range(785)], "784")],
    ids=["number", "heading", "number under a header", "heading that is a number"],
)
def test_the_label_column_can_be_named(user, header, column):
    files = tables(lambda part: table([*header, *label_last(part.rows())]))
    assert user.inspect(files, "--label-column", column)["digest"] == CLEAN
