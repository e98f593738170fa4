"""`--tensorboard`, read by the real TensorBoard's loader."""

import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from users import losses, softmax

SPEC = softmax(data={"synthetic": {"shape": [1, 4, 4], "classes": 10, "train": 32, "test": 8}})


def scalars(reader, tag):
    return [(scalar.step, scalar.value) for scalar in reader.Reload().Scalars(tag)]


def assert_logged(folder, events):
    reader = EventAccumulator(str(folder))
    evaluations = [event for event in events if event["type"] == "evaluated"]
    assert scalars(reader, "train/loss") == [(step, pytest.approx(loss)) for step, loss in enumerate(losses(events))]
    assert scalars(reader, "val/loss") == [(at["step"], pytest.approx(at["loss"])) for at in evaluations]
    assert scalars(reader, "val/accuracy") == [(at["step"], at["correct"] / at["total"]) for at in evaluations]


def test_each_run_and_each_lane_gets_a_folder(user):
    trained = user.train(SPEC, "--tensorboard", "logs/new")
    with user.serve() as link:
        lanes = ["--agent", f"lab={link}", "--lane", "cpu", "--lane", "lab/cpu"]
        raced = user.events("race", user.spec(SPEC | {"seed": 1}), *lanes, "--tensorboard", "logs/new")
    logs = user.folder / "logs/new"
    assert {path.name for path in logs.iterdir()} == {"cpu", "cpu.2", "lab-cpu"}
    assert_logged(logs / "cpu", trained)
    for folder, lane in (("cpu.2", "cpu"), ("lab-cpu", "lab/cpu")):
        assert_logged(logs / folder, [event for event in raced if event["lane"] == lane])


def test_the_log_can_be_read_during_the_run(user):
    spec = user.spec(SPEC | {"epochs": 10**6})
    with user.start("train", spec, "--device", "cpu", "--threads", "1", "--json", "--tensorboard", "logs") as run:
        evaluations = (event for event in map(json.loads, run.stdout) if event["type"] == "evaluated")
        assert next(evaluations)["step"] == 4
        reader = EventAccumulator(str(user.folder / "logs/cpu"))
        known = scalars(reader, "val/loss")[-1][0]
        later = next(event["step"] for event in evaluations if event["step"] > known)
        assert later in dict(scalars(reader, "val/loss")) and run.poll() is None
        run.stdout.close()


def test_a_folder_that_cannot_be_made_is_refused_before_the_run(user):
    assert "--tensorboard" in user.refusal(
        "train", user.spec(SPEC), "--device", "cpu", "--tensorboard", "spec.json/logs"
    )


def test_a_resumed_run_is_one_curve_without_the_steps_that_were_done_twice(user):
    spec = SPEC | {"epochs": 300}
    keep = ["--checkpoint", "run.ckpt", "--resume", "run.ckpt", "--tensorboard", "logs"]
    # The first part stops at a checkpoint. The second dies without one, so the third does its steps again.
    for end in ("terminate", "kill"):
        with user.start("train", user.spec(spec), "--device", "cpu", "--json", *keep) as run:
            evaluations = (event for event in map(json.loads, run.stdout) if event["type"] == "evaluated")
            next(evaluations)
            getattr(run, end)()
            run.stdout.read()
    user.train(spec, *keep)
    assert [path.name for path in (user.folder / "logs").iterdir()] == ["cpu"]
    reader = EventAccumulator(str(user.folder / "logs/cpu"))
    whole = user.train(spec)
    assert dict(scalars(reader, "train/loss")) == pytest.approx(dict(enumerate(losses(whole))))
    assert [step for step, _ in scalars(reader, "val/loss")] == list(range(4, 1201, 4))
