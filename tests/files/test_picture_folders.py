"""Folders and tables give pictures their classes and their parts."""

import io
import json
from collections.abc import Callable

import numpy as np
import pytest
from pictures import Files, added, folders, photo, planes, saved
from PIL import Image
from sets import CLEAN, each, gz, idx_files, table, tarred, zipped
from users import User

TRAIN = folders({"cat": 4, "dog": 3, "train": 2})
TEST = {name.replace("/", "/t"): file for name, file in folders({"cat": 1, "dog": 2, "train": 1}, 50).items()}
OTHER = folders({"cat": 1, "dog": 1}, 70)
CLASSES = ["cat", "dog", "train"]
LITTER = {
    "train/cat/Thumbs.db": b"\xd0\xcf\x11\xe0",
    "train/cat/desktop.ini": b"[.ShellClassInfo]",
    "train/cat/._cat0.png": b"\0\5\x16\7",
    "train/cat/cat0.AAE": b'<?xml version="1.0"?>',
    "train/cat/cat0.MOV": b"\0\0\0\x14ftypqt  \0\0\0\0",
    "train/.ipynb_checkpoints/cat0.png": TRAIN["cat/cat0.png"],
    "cover.png": saved(photo(99, 5, 5)),
    "README.txt": b"Pets",
}


def under(**parts: Files) -> Files:
    return {f"{part}/{name}": file for part, files in parts.items() for name, file in files.items()}


def flat(files: Files, folder: str = "") -> Files:
    return each(files, lambda name: folder + name.split("/")[-1])


def rows(files: Files, name: Callable[[str], str] = str) -> list[list[str]]:
    return [[name(path.split("/")[1]), path.split("/")[0]] for path in files]


def listed(write: Callable[[Files], bytes]) -> Files:
    return flat(TRAIN | TEST, "images/") | {"train.csv": write(TRAIN), "test.csv": write(TEST)}


SET = under(train=TRAIN, test=TEST)
FORMS = {
    "val for test": under(train=TRAIN, val=TEST),
    "three parts": under(train=TRAIN, valid=OTHER, test=TEST),
    "an unlabelled test part": under(Training=TRAIN, Validation=TEST, Test=flat(OTHER)),
    "an unlabelled test part in a folder": under(train=TRAIN, val=TEST, test=flat(OTHER, "images/")),
    "parts twice over": under(seg_train=under(seg_train=TRAIN), seg_test=under(seg_test=TEST), seg_pred=flat(OTHER)),
    "folders within classes": each(SET, lambda name: "/images/".join(name.rsplit("/", 1))),
    "figures beside the set": under(data=SET, docs=flat(OTHER)),
    "litter": SET | LITTER,
    "a caption for each": SET | {f"train/cat/{at}.txt": b"A cat" for at in range(1100)},
    "zip": {"pets.zip": zipped(under(pets=SET | LITTER))},
    "zip in reverse": {"pets.zip": zipped(dict(reversed(SET.items())))},
    "zip with backslashes": {"pets.zip": zipped(each(SET, lambda name: name.replace("/", "\\")))},
    "zip for each part": {"train.zip": zipped(TRAIN), "test.zip": zipped(under(test=TEST))},
    "tar": {"pets.tar": tarred(each(SET, "./{}".format))},
    "tar.gz beside its folder": {"pets.tgz": gz(tarred(under(pets=SET)))} | under(pets=SET),
    "Imagenette": {
        "imagenette2-160.tgz": gz(
            tarred(
                under(train=TRAIN, val=TEST)
                | {
                    "noisy_imagenette.csv": table(
                        [["path", "noisy_labels_0", "noisy_labels_50", "is_valid"]]
                        + [[name, name.split("/")[1], "cat", name[0] == "v"] for name in under(train=TRAIN, val=TEST)]
                    )
                }
            )
        )
    },
    "Tiny ImageNet": under(train=TRAIN, val=flat(TEST, "images/"), test=flat(OTHER, "images/"))
    | {"val/val_annotations.txt": table(([*row, 0, 0, 9, 9] for row in rows(TEST)), delimiter="\t")},
    "a table that agrees": SET
    | {"all.csv": table([["file", "label"], *([name, CLASSES.index(name.split("/")[1])] for name in SET)])},
    "lists of the parts": under(images=TRAIN | TEST)
    | {"train.txt": "\n".join(TRAIN).encode(), "test.txt": "\n".join(TEST).encode()},
    "CSV": listed(lambda files: table([["filename", "label"], *rows(files)])),
    "CSV without a header": listed(lambda files: table(rows(files))),
    "CSV without endings": listed(lambda files: table([["id", "breed"], *rows(files, lambda name: name[:-4])])),
    "CSV with the label first": listed(lambda files: table([["Tier", "Bild"], *(row[::-1] for row in rows(files))])),
    "CSV with Windows paths": listed(lambda files: table(rows(files, "C:\\Users\\me\\images\\{}".format))),
    "CSV from a spreadsheet": listed(
        lambda files: table(
            [["Pets"], [], ["file", "class", "age"], *([*row, "1,5"] for row in rows(files))], "utf-16", delimiter=";"
        )
    ),
    "CSV, one-hot": listed(
        lambda files: table(
            [["file", *CLASSES], *([name, *(int(own == other) for other in CLASSES)] for name, own in rows(files))]
        )
    ),
    "CSV with a column of parts": flat(TRAIN | TEST)
    | {
        "labels.csv": table(
            [
                ["file", "split", "kind"],
                *(
                    [name, "test" if name[:3] in ("tca", "tdo", "tai") else "train", own]
                    for name, own in rows(TRAIN | TEST)
                ),
            ]
        )
    },
    "Kaggle": under(train=flat(TRAIN), val=flat(TEST), test=flat(OTHER))
    | {
        "labels.csv": table([["id", "label"], *rows(TRAIN | TEST)]),
        "sample_submission.csv": table([["id", "label"], *([name, "cat"] for name in flat(OTHER))]),
    },
}


def test_each_picture_is_in_its_part_with_its_class(user: User) -> None:
    summary, *parts = added(user, SET)
    assert summary["class_names"] == CLASSES and summary["shape"] == [3, 24, 32]
    for part, files in zip(parts, (TRAIN, TEST), strict=True):
        expected = [
            (name.split("/")[0], planes(Image.open(io.BytesIO(file))).tobytes()) for name, file in files.items()
        ]
        assert sorted((CLASSES[label], image.tobytes()) for image, label in zip(*part, strict=True)) == sorted(expected)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_set(user: User, form: str) -> None:
    plain = json.loads(user.output("data", "inspect", user.write(SET, "plain"), "--json"))
    summary = user.inspect(FORMS[form])
    assert summary["digest"] == plain["digest"], summary
    assert len(summary["notes"]) < 30


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("three parts", "set/valid was left out"),
        ("an unlabelled test part", "2 pictures in set/Test"),
        ("tar.gz beside its folder", "repeat others"),
        ("Imagenette", "noisy_imagenette.csv was left out"),
        ("a caption for each", "1080 more files"),
    ],
)
def test_what_is_left_out_is_said(user: User, form: str, words: str) -> None:
    assert words in " ".join(user.inspect(FORMS[form])["notes"])


def test_classes_are_sorted_as_text_and_keep_their_names(user: User) -> None:
    names = ["1", "10", "2", "Zebra", "a b", "bullet train", "strainer", "test tube", "train", "Äpfel", "猫"]
    files = {f"{name}/{at}.PNG": saved(photo(20 * index + at)) for index, name in enumerate(names) for at in range(7)}
    summary = user.inspect({"a.zip": zipped(files)})
    assert summary["class_names"] == names == sorted(names)
    assert summary["class_counts"] == [[6, 1]] * len(names)


def test_the_first_samples_have_every_class(user: User) -> None:
    _, train, _ = added(user, under(train=folders({"cat": 20, "dog": 20}), test=OTHER))
    assert set(train.labels[:8]) == {0, 1}


def test_a_folder_or_an_archive_for_each_class_can_be_given(user: User) -> None:
    whole = user.inspect(TRAIN)["digest"]
    user.write(
        {
            f"{name}.zip": zipped(flat({path: file for path, file in TRAIN.items() if path.startswith(name)}))
            for name in CLASSES
        },
        ".",
    )
    for paths in (["set/train", "set/dog", "set/cat"], [f"{name}.zip" for name in CLASSES]):
        assert json.loads(user.output("data", "inspect", *paths, "--json"))["digest"] == whole


def test_one_picture_of_each_class_is_a_set(user: User) -> None:
    assert user.inspect(OTHER)["class_names"] == ["cat", "dog"]


def test_a_class_in_two_spellings_is_pointed_out(user: User) -> None:
    summary = user.inspect(flat(TRAIN) | {"a.csv": table([*rows(TRAIN)[1:], ["cat0.png", "Cat."]])})
    assert any('"Cat." and "cat" are two classes' in note for note in summary["notes"])


def test_a_test_part_may_lack_classes(user: User) -> None:
    summary = user.inspect(under(train=TRAIN, test=folders({"dog": 2}, 50)))
    assert summary["class_counts"] == [[4, 0], [3, 2], [2, 0]]


def test_numbers_in_a_table_are_the_labels(user: User) -> None:
    files = {f"{part}/{at}.png": saved(photo(len(part) * 20 + at)) for part in ("train", "test") for at in range(12)}
    files |= {"train.csv": table([["label", "id"], *([11 - at, at] for at in range(12))])}
    files |= {"test.csv": table([["id", "site"], *([at, at % 2] for at in range(12))])}
    summary, *parts = added(user, files)
    assert summary["class_names"] == [] and summary["train"] + summary["test"] == 12
    for image, label in (sample for part in parts for sample in zip(*part, strict=True)):
        assert np.array_equal(image, planes(photo(111 - int(label))))


def test_a_named_column_outranks_the_folders(user: User) -> None:
    files = SET | {
        "more.csv": table([["file", "age", "size"], *([name, 1, "SL"[at % 2]] for at, name in enumerate(SET))])
    }
    assert user.inspect(files, "--label-column", "size")["class_names"] == ["L", "S"]
    assert 'no column "sise"' in user.cannot_add({}, "--label-column", "sise")


def test_figures_beside_arrays_are_left_out(user: User) -> None:
    summary = user.inspect(idx_files() | folders({"docs": 2, "figures": 2}))
    assert summary["digest"] == CLEAN and any("4 pictures" in note for note in summary["notes"])


REFUSALS = {
    "no classes": (flat(TRAIN), "no labels for its 9 pictures", "a folder for each", "CSV"),
    "a table without labels": (flat(TRAIN) | {"a.csv": table(row[:1] for row in rows(TRAIN))}, "a.csv was left out"),
    "parts without classes": (under(train=flat(TRAIN), test=flat(TEST)), "set/train: there are no labels"),
    "other classes in the test part": (under(train=TRAIN, test=each(TEST, str.upper)), '"CAT"', "name them alike"),
    "a missing picture": (
        flat(TRAIN) | {"a.csv": table([*rows(TRAIN), ["gone.png", "cat"]])},
        'a.csv, row 10: "gone.png" is not among the files',
        "--skip-damaged",
    ),
    "two labels": (flat(TRAIN) | {"a.csv": table([*rows(TRAIN), ["cat0.png", "dog"]])}, "two different labels"),
    "a blank label": (
        flat(TRAIN) | {"a.csv": table([*rows(TRAIN)[1:], ["cat0.png", ""]])},
        "a.csv, row 9",
        "give each image a label",
    ),
    "two columns": (
        flat(TRAIN) | {"a.csv": table([["file", "kind", "mood"], *([*row, "calm"] for row in rows(TRAIN))])},
        "one of file, kind, mood",
        "--label-column",
    ),
    "one name for two pictures": (
        under(a=flat(TRAIN), b=flat(folders({"cat": 4}, 30))) | {"a.csv": table([["file", "label"], *rows(TRAIN)])},
        "a.csv, row 2",
        "several pictures",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_the_message(user: User, case: str) -> None:
    files, *words = REFUSALS[case]
    message = user.cannot_add(files)
    assert [word for word in words if word not in message] == [], message


def test_a_missing_picture_can_be_skipped(user: User) -> None:
    summary = user.inspect(REFUSALS["a missing picture"][0], "--skip-damaged")
    assert summary["train"] + summary["test"] == 9 and any("gone.png" in note for note in summary["notes"])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_no_path_of_an_archive_reaches_the_disk(user: User, pack: Callable[[Files], bytes]) -> None:
    for start in ("../escaped/", f"{user.folder}/escaped/"):
        summary, *_ = added(user, {"a": pack(each(TRAIN, lambda name, start=start: start + name))})
        assert summary["class_names"] == CLASSES
    assert not [path for path in user.folder.parent.rglob("escaped")]
