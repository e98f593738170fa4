"""`train` and `race` on users' sets, and on specs as editors save them."""

import json

import numpy as np
import pytest
from sets import CLEAN, HEADER, MNIST, TEST, TRAIN, Part, idx_files, npz, table, tables
from users import last, losses, one, softmax


def test_imported_mnist_trains_as_the_built_in_one_does(user):
    spec = softmax(data={"train_limit": 200, "test_limit": 100})
    built_in, imported = user.train(spec), user.train(spec, "--data", MNIST)
    assert losses(imported) == losses(built_in)
    assert one(imported, "started")["data_digest"] == one(built_in, "started")["data_digest"]
    source = one(imported, "started")["spec"]["data"]["source"]
    assert (source["train"], source["test"], source["classes"]) == (60_000, 10_000, 10)
    assert not user.stored()


def test_loose_files_and_a_race_train_alike(user):
    built_in = user.train(softmax(data={"train_limit": 28, "test_limit": 10}))
    user.write(tables(lambda part: table(part.rows())), ".")
    data = ["--data", "train.csv", "--data", "test.csv"]
    for events in (user.train(softmax(), *data), user.events("race", "spec.json", "--lane", "cpu", *data)):
        assert losses(events) == losses(built_in)
        assert one(events, "started")["spec"]["data"]["source"]["digest"] == CLEAN


def letters(count):
    """Each of 26 classes is a bar in a row of its own."""
    labels = (np.arange(count) % 26).astype(np.uint8)
    images = np.random.default_rng(count).integers(0, 60, (count, 28, 28), np.uint8)
    images[np.arange(count), labels] = 255
    return Part(images, labels)


def test_26_classes_are_learnt(user):
    events = user.train(softmax(26, epochs=4), "--data", user.write({"a.npz": npz(letters(260), letters(52))}))
    assert last(events, "evaluated")["confusion"] == (2 * np.eye(26, dtype=int)).tolist()


@pytest.mark.parametrize("units", [10, 27])
def test_a_last_layer_that_does_not_fit_the_classes(user, units):
    folder = user.write({"letters.csv": table([HEADER, *letters(52).rows()])})
    message = user.refusal("train", user.spec(softmax(units)), "--data", folder)
    for words in ("spec.json", "layer 1", "26 classes", "letters.csv, row 27 has label 25"):
        assert words in message
    assert not user.stored()


def test_a_spec_whose_set_is_not_here(user):
    spec = one(user.train(softmax(), "--data", user.write(idx_files(TRAIN, TEST))), "started")["spec"]
    assert "--data" in user.refusal("train", user.spec(spec))
    race = user.run("race", "spec.json", "--lane", "cpu")
    assert race.returncode != 0 and "--data" in race.stdout + race.stderr


SPEC = json.dumps(softmax(data={"train_limit": 16, "test_limit": 8}), indent=2)
SPELLINGS = {
    "BOM and CRLF": SPEC.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": SPEC.encode("utf-16"),
    "comments": ("// A first try\n" + SPEC.replace('"epochs"', '/* was 5, */ "epochs"') + " // done").encode(),
    "trailing commas": SPEC.replace("}\n  ]", "},\n  ]").replace("\n}", ",\n}").encode(),
    "letter case": SPEC.replace("flatten", "Flatten").replace("linear", "LINEAR").replace("sgd", "SGD").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spec_as_editors_save_it(user, spelling):
    clean, written = (one(user.train(text), "started") for text in (SPEC.encode(), SPELLINGS[spelling]))
    assert written["spec_digest"] == clean["spec_digest"]
