"""A run's events as flat rows, which `pandas.DataFrame` takes as they are."""

from typing import TypedDict

from ._wire import Json

CLOSING = ("finished", "diverged", "cancelled", "failed")


class Row(TypedDict):
    """One step, from 1. The last three fields are `None` unless the net was scored after it."""

    run: str
    step: int
    loss: float
    test_loss: float | None
    accuracy: float | None
    seconds: float | None


class Evaluation(TypedDict):
    """The net's score on the test images after `step` steps, and the time of training plus evaluation until then."""

    run: str
    step: int
    test_loss: float
    accuracy: float
    seconds: float


class Summary(TypedDict):
    """A whole run in one row. What it has not reported is `None`."""

    run: str
    name: str | None
    device: str | None
    hardware: str | None
    precision: str | None
    state: str
    message: str | None
    steps: int
    accuracy: float | None
    test_loss: float | None
    seconds: float
    images_per_second: float | None
    target_seconds: float | None


def latest(events: list[Json], *types: str) -> Json:
    return next((event for event in reversed(events) if event["type"] in types), {})


def evaluations(run: str, events: list[Json]) -> list[Evaluation]:
    return [
        Evaluation(
            run=run,
            step=event["step"],
            test_loss=event["loss"],
            accuracy=event["correct"] / event["total"],
            seconds=event["train_seconds"] + event["eval_seconds"],
        )
        for event in events
        if event["type"] == "evaluated"
    ]


def rows(run: str, events: list[Json]) -> list[Row]:
    by_step = {
        step: Row(run=run, step=step, loss=loss, test_loss=None, accuracy=None, seconds=None)
        for event in events
        if event["type"] == "progress"
        for step, loss in enumerate(event["losses"], event["first_step"] + 1)
    }
    for scored in evaluations(run, events):
        if row := by_step.get(scored["step"]):
            row["test_loss"] = scored["test_loss"]
            row["accuracy"] = scored["accuracy"]
            row["seconds"] = scored["seconds"]
    return list(by_step.values())


def summary(run: str, events: list[Json]) -> Summary:
    started = latest(events, "started")
    progress = latest(events, "progress")
    closing = latest(events, *CLOSING)
    evaluated = latest(events, "evaluated")
    train_seconds = progress.get("train_seconds", 0.0)
    return Summary(
        run=run,
        name=(started.get("spec") or {}).get("name"),
        device=started.get("device", {}).get("id"),
        hardware=started.get("device", {}).get("name"),
        precision=(started["device"]["id"].partition("@")[2] or "float32") if started else None,
        state=closing.get("type", "running" if started else "queued"),
        message=closing.get("message"),
        steps=progress.get("first_step", 0) + len(progress.get("losses", [])),
        accuracy=evaluated["correct"] / evaluated["total"] if evaluated else None,
        test_loss=evaluated.get("loss"),
        seconds=train_seconds + evaluated.get("eval_seconds", 0.0),
        images_per_second=progress["samples"] / train_seconds if train_seconds else None,
        target_seconds=closing.get("target_seconds"),
    )
