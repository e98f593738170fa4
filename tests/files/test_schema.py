"""The JSON Schema, held to the parser: both must take and refuse the same specs."""

import copy
import json
import re
import urllib.request

import pytest
from jsonschema import Draft7Validator
from sets import ROOT
from users import softmax

SCHEMA = json.loads((ROOT / "assets/spec.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
SAMPLES = ["assets/presets/*.json", "tests/conformance/specs/*.json", "tests/bench/specs/**/*.json"]
SIZE = {"shape": [1, 28, 28], "classes": 10, "train": 8, "test": 8}
ENDING = softmax()["layers"]
# Between them they have every field, as the last test checks. The first layer of a net is the one that is varied.
PARTS = [
    {"$schema": "a", "version": 2, "name": "a", "seed": 1, "label_smoothing": 0.1, "batch_size": 8, "epochs": 1},
    {"target_accuracy": 0.9, "eval_every": 5, "init": "0" * 64, "rate_changes": [{"step": 1, "lr": 0.1}]},
    {"data": {"dataset": "mnist", "mean": 0.5, "std": [0.5], "train_limit": 8, "test_limit": 8}},
    {"data": {"source": SIZE | {"digest": "0" * 64}}},
    {"data": {"synthetic": SIZE}},
    {"augment": {"crop": 20, "pad": 1, "flip": True}},
    {"optimizer": {"type": "sgd", "lr": 1, "momentum": 0.9, "nesterov": False, "weight_decay": 0}},
    *(
        {"optimizer": {"type": kind, "lr": 1, "betas": [0.9, 0.9], "eps": 1, "weight_decay": 0}}
        for kind in ("adam", "adamw")
    ),
    {"optimizer": {"type": "adadelta", "lr": 1, "rho": 0.9, "eps": 1, "weight_decay": 0}},
    {"schedule": {"type": "cosine", "warmup_steps": 1}},
    {"schedule": {"type": "step", "every": 1, "gamma": 0.5, "warmup_steps": 1}},
    {"schedule": {"type": "milestones", "epochs": [1], "gamma": 0.5, "warmup_steps": 1}},
    *(
        {"layers": [layer | {"name": "a"}, *ENDING]}
        for layer in [
            {"type": "conv2d", "channels": 1, "kernel": 1, "stride": 1, "padding": 0, "bias": True},
            {"type": "max_pool", "size": 2, "stride": 1, "padding": 0},
            {"type": "dropout", "p": 0.5},
            {"type": "relu"},
            {"type": "residual", "layers": [], "shortcut": []},
        ]
    ),
    {"layers": [{"type": "flatten"}, {"type": "linear", "units": 10, "bias": True, "name": "a"}]},
]
ABSENT = object()
AWKWARD = [ABSENT, -1, 0, 0.5, 1, 2**32, "", True]
# What only the parser can know, since it depends on other fields.
DOES_NOT_FIT = re.compile(
    "outputs, and the data has|unknown `dataset`|has 0 numbers|nothing to train|needs flat values"
)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, child in children:
        if not any(child is layer for layer in ENDING):
            yield (*path, key), child
            yield from places(child, (*path, key))


def changed(spec, path, value):
    inner = spec = copy.deepcopy(spec)
    for key in path[:-1]:
        inner = inner[key]
    if value is ABSENT:
        del inner[path[-1]]
    else:
        inner[path[-1]] = value
    return spec


def test_presets_and_conformance_cases_are_valid(user):
    Draft7Validator.check_schema(SCHEMA)
    paths = [path for pattern in SAMPLES for path in ROOT.glob(pattern)]
    assert len(paths) > 40
    for path in paths:
        VALIDATOR.validate(json.loads(path.read_text()))
    VALIDATOR.validate(json.loads(user.output("spec", "resnet18")))


def test_a_command_and_an_agent_publish_it(user):
    assert json.loads(user.output("schema")) == SCHEMA
    with user.serve() as link:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert json.load(opener.open(link.partition("#")[0] + "spec.schema.json")) == SCHEMA


@pytest.mark.parametrize("part", PARTS, ids=lambda part: json.dumps(part)[:40])
def test_the_schema_refuses_what_the_parser_refuses(user, part):
    spec = softmax() | part
    variants = [changed(spec, path, value) for path, _ in places(part) for value in AWKWARD]
    for variant in [spec, *variants]:
        done = user.run("spec", user.spec(variant))
        is_read = done.returncode == 0 or bool(DOES_NOT_FIT.search(done.stderr))
        if VALIDATOR.is_valid(variant):
            assert is_read, (variant, done.stderr)
        else:
            assert done.returncode == 2, variant


@pytest.mark.parametrize("part", PARTS, ids=lambda part: json.dumps(part)[:40])
def test_both_know_the_same_fields_and_types(user, part):
    """A refusal of a far-fetched word lists all that the parser knows in that place."""
    spec = softmax() | part
    for path, found in [((), spec), *places(part)]:
        if not isinstance(found, dict):
            continue
        for key in ["qqqqq"] + ["type"] * ("type" in found):
            variant = changed(spec, (*path, key), "qqqqq")
            [error] = VALIDATOR.iter_errors(variant)
            listed = re.search("here are (.*)", user.refusal("spec", user.spec(variant)))
            known = set(listed[1].split(", ") if listed else ["type", "name"])
            assert known == set(error.schema["enum" if key == "type" else "properties"])
            if key != "type":
                assert known <= {path[-1] for other in PARTS for path, _ in places(other)}
