"""Bad data gets a message with the file, the row and the cause, and nothing is kept."""

import zipfile

import numpy as np
import pytest
from sets import HEADER, PIXEL_NAMES, TEST, TRAIN, gz, idx, idx_files, npy, npz, table, zipped

IDX = idx_files()
IMAGES, LABELS, TEST_IMAGES, TEST_LABELS = IDX
CSV = table([HEADER, *TRAIN.rows()])
PAGE = b"\n<!DOCTYPE html>\n<html><title>Sign in</title></html>"


def with_cell(row, column, value, pixel=int):
    """Rows and columns count from 1, the header too."""
    rows = [HEADER, *TRAIN.rows(pixel)]
    rows[row - 1][column - 1] = value
    return {"train.csv": table(rows)}


def without(*names):
    return {name: data for name, data in IDX.items() if name not in names}


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def to_1(pixel):
    return pixel / 255


CASES = {
    "idx cut short": (IDX | {IMAGES: IDX[IMAGES][: 16 + 784 * 5 + 9]}, f"{IMAGES}, image 6 of 28", "cut short"),
    "labels cut short": (IDX | {LABELS: IDX[LABELS][:-1]}, f"{LABELS}, label 28 of 28", "cut short"),
    "header cut short": (IDX | {IMAGES: IDX[IMAGES][:10]}, f"{IMAGES}, header", "cut short"),
    "idx too long": (IDX | {IMAGES: IDX[IMAGES] * 2}, IMAGES, "goes on after the 28 images"),
    "gz cut short": (IDX | {IMAGES: gz(IDX[IMAGES])[:2000]}, IMAGES, "cut short"),
    "gz with a wrong checksum": (IDX | {IMAGES: flipped(gz(IDX[IMAGES]), -6)}, IMAGES, "damaged"),
    "zip cut short": ({"a.zip": zipped(IDX)[:3000]}, "a.zip", "cut short"),
    "zip with a wrong checksum": (
        {"a.zip": flipped(zipped(IDX, zipfile.ZIP_STORED), 999)},
        f"a.zip/{IMAGES}",
        "damaged",
    ),
    "zip of another method": ({"a.zip": zipped(IDX, zipfile.ZIP_BZIP2)}, f"a.zip/{IMAGES}", "unzip it yourself"),
    "npz cut short": ({"mnist.npz": npz()[:-200]}, "mnist.npz", "cut short"),
    "npy cut short": ({"x.npy": npy(TRAIN.images)[:-1]}, "x.npy, image 28 of 28", "cut short"),
    "csv cut short": ({"train.csv": CSV[:-500]}, "train.csv, row 29", "in place of 785", "cut short"),
    "an empty file": (IDX | {LABELS: b""}, LABELS, "empty"),
    "a page as idx": (IDX | {IMAGES: PAGE}, IMAGES, "web page"),
    "a page as gz": ({f"{IMAGES}.gz": PAGE}, f"{IMAGES}.gz", "web page"),
    "a page as csv": ({"train.csv": CSV, "test.csv": b"\xef\xbb\xbf" + PAGE}, "test.csv", "web page"),
    "an error as the test part": ({"train.csv": CSV, "test.csv": b"404: Not Found"}, "test.csv", "neither"),
    "an error as the training part": ({"train.csv": b"404: Not Found", "test.csv": CSV}, "train.csv", "neither"),
    "counts differ": (IDX | {LABELS: idx(TRAIN.labels[:27])}, IMAGES, "28 images", LABELS, "27 labels"),
    "the other part's labels": (
        {IMAGES: IDX[IMAGES], TEST_LABELS: IDX[LABELS]},
        IMAGES,
        TEST_LABELS,
        "belong together",
    ),
    "no labels": (without(LABELS), IMAGES, "no labels"),
    "no images": (without(TEST_IMAGES), TEST_LABELS, "no images"),
    "two files of labels": (IDX | {"train-more": idx(TRAIN.labels[::-1])}, IMAGES, "several files of labels"),
    "two training parts": (IDX | {"train-more.csv": table(TRAIN.rows()[:9])}, "more.csv", "at most two"),
    "Kaggle's test.csv": (
        {"test.csv": table([PIXEL_NAMES, *(row[1:] for row in TEST.rows())])},
        "test.csv, row 1",
        "no label",
        "leave it out",
    ),
    "an ID in place of a label": ({"test.csv": table([["id", *PIXEL_NAMES], *TEST.rows()])}, "row 1", "no label"),
    "no label and no header": ({"a.csv": table(row[1:] for row in TEST.rows())}, "a.csv, row 1", "no label"),
    "label last": ({"a.csv": table([*row[1:], row[0]] for row in TRAIN.rows())}, "a.csv", "label column"),
    "label last, ink in a corner": (
        {"a.csv": table([int(at == 3), *row[2:], row[0]] for at, row in enumerate(TRAIN.rows()))},
        "a.csv",
        "label may be last",
    ),
    "two unknown columns": (
        {"a.csv": table([["writer", "sign", *PIXEL_NAMES], *([1, *row] for row in TRAIN.rows())])},
        "a.csv, row 1",
        "name the label column",
    ),
    "one class": ({"a.csv": table([3, *row[1:]] for row in TRAIN.rows())}, "a.csv", "every label is 3"),
    "one image": ({"a.csv": table(TRAIN.rows()[:1])}, "a.csv", "one image"),
    "only a header": ({"a.csv": table([HEADER])}, "a.csv", "no rows"),
    "a word as a pixel": (with_cell(4, 100, "n/a"), "train.csv, row 4", 'column 100 holds "n/a"'),
    "an empty cell": (with_cell(4, 100, ""), "train.csv, row 4", 'column 100 holds ""'),
    "a pixel above 255": (with_cell(5, 9, 256), "train.csv, row 5", "a pixel is 256"),
    "a negative pixel": (with_cell(5, 9, -0.42), "train.csv, row 5", "a pixel is -0.42", "data.mean"),
    "a pixel that is no number": (with_cell(5, 9, "nan"), "train.csv, row 5", "a pixel is NaN"),
    "0 to 1, then more": (with_cell(9, 300, 7, to_1), "train.csv, row 9", "one scale"),
    "more, then 0 to 1": (with_cell(2, 300, 7, to_1), "train.csv, row 3", "one scale"),
    "a word as a label": (with_cell(6, 1, "shirt"), "train.csv, row 6", 'column 1 holds "shirt"'),
    "a fraction as a label": (with_cell(6, 1, 2.5), "train.csv, row 6", "the label is 2.5"),
    "a negative label": (with_cell(6, 1, -1), "train.csv, row 6", "the label is -1"),
    "a label past the limit": (with_cell(6, 1, 65536), "train.csv, row 6", "from 0 to 65535"),
    "a long row": ({"a.csv": CSV + table([[1] * 786])}, "a.csv, row 30", "786 values in place of 785"),
    "csv of 32×32": ({"a.csv": table([[1] * 1025])}, "a.csv, row 1", "1025 columns", "28×28"),
    "csv of 8×8": ({"a.csv": table([[1] * 65])}, "a.csv, row 1", "65 columns", "28×28"),
    "five channels": ({"a.npy": npy(np.zeros((2, 28, 28, 5), "u1"))}, "a.npy", "28×28×5", "1 to 4 channels"),
    "channels like sides": ({"a.npy": npy(np.zeros((2, 3, 3, 3), "u1"))}, "a.npy", "3×3×3", "larger images"),
    "flat colour images": ({"a.npy": npy(np.zeros((2, 3072), "u1"))}, "a.npy", "3072", "reshape"),
    "images without pixels": ({"a.npy": npy(np.zeros((2, 0, 9), "u1"))}, "a.npy", "0×9", "sides of 1 to 4096"),
    "two shapes": (IDX | {TEST_IMAGES: idx(TEST.images[:, :20])}, IMAGES, "1×28×28", "1×20×28", "one shape"),
    "a workbook": ({"a.xlsx": zipped({"xl/workbook.xml": b"<workbook/>"})}, "a.xlsx", "saved as CSV"),
    "a picture": ({"7.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"}, "no labels for its 1 picture"),
    "no files": ({".hidden": b""}, "there are no images"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_message(user, case):
    files, *words = CASES[case]
    message = user.cannot_add(files)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("rest", [None, [], TEST.rows()], ids=["unended", "last", "inner"])
def test_a_row_is_numbered_as_an_editor_does(user, end, rest):
    rows = [["Digits"], [], HEADER, *TRAIN.rows()[:2], [], [], [1, "x", *[0] * 783], *(rest or [])]
    text = table(rows, lineterminator=end)
    assert "a.csv, row 8:" in user.cannot_add({"a.csv": text.rstrip() if rest is None else text})


def test_switches_that_do_not_fit(user):
    assert "a.csv, row 3: the label is 0" in user.cannot_add({"a.csv": CSV}, "--labels-from-one")
    assert 'a.csv, row 1: there is no column "kind"' in user.cannot_add({"a.csv": CSV}, "--label-column", "kind")


def test_a_missing_path(user):
    assert "nowhere.csv" in user.refusal("data", "inspect", "nowhere.csv")


def test_a_file_cannot_write_to_the_terminal(user):
    message = user.cannot_add({"a.zip": zipped({"\x1b[2J.csv": with_cell(4, 9, "\x1b[2J")["train.csv"]})})
    assert "row 4" in message and "\x1b" not in message
