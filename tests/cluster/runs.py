"""Runs that a scheduler interrupts, and what their logs must show."""

import contextlib
import json
import os
import signal
import time

from hosts import read_or_nothing, wait_until

DERBY = os.environ["DERBY_BINARY"]

# A file's name that is a command, a pattern and several words to any shell that gets it without quotes.
AWKWARD = "it's $(touch ran) {a,b} *"


def events_in(path):
    """Without a line that is still being written."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def losses_in(events):
    return [loss for event in events if event["type"] == "progress" for loss in event["losses"]]


def wait_for_progress(log):
    wait_until(lambda: losses_in(events_in(log)), "the job never made progress")


def long_spec(host, device):
    """A second or two of training, in which each loss depends on the optimizer's state and on the schedule."""
    changes = {"optimizer": {"type": "adam", "lr": 0.001}, "schedule": {"type": "cosine"}}
    data = {"train_limit": 640, "test_limit": 8}
    spec = host.spec("softmax", epochs=1000 if device == "cpu" else 40, data=data, **changes)
    return spec.rename(spec.with_name(f"{AWKWARD}.json"))


def job_script(host, scheduler, spec, *options, threads=1):
    printed = host.run("job", scheduler, spec, f"--threads={threads}", *options)
    assert printed.status == 0, printed
    return host.write("job", printed.stdout)


def processes_named(host, word):
    """The host's processes that have this word in their command."""
    return [pid for pid in host.processes() if word in read_or_nothing(f"/proc/{pid}/cmdline").split(b"\0")]


@contextlib.contextmanager
def held(host, log):
    """Holds a run still after its first steps, so that it is as slow as the test needs, on any machine."""
    wait_for_progress(log)
    trainers = host.interpreters() or processes_named(host, b"child")
    assert trainers, "the run has ended already"
    for pid in trainers:
        os.kill(pid, signal.SIGSTOP)
    yield
    # A signal that has just been sent passes through the launcher meanwhile.
    time.sleep(1)
    for pid in trainers:
        # When Slurm ends a job, it wakes the processes itself.
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def expect_one_whole_run(host, logs, uninterrupted):
    """The logs hold a run in two parts, which repeat no step and give the very losses of an uninterrupted run."""
    assert uninterrupted.status == 0, uninterrupted
    expected = losses_in(uninterrupted.events)
    events = [event for log in logs for event in events_in(log)]
    ends = [event["type"] for event in events if event["type"] in ("started", "cancelled", "failed", "finished")]
    assert ends == ["started", "cancelled", "started", "finished"]
    assert losses_in(events) == expected
    merged = host.run("merge", *logs, "--out", "race.json")
    assert merged.status == 0, merged
    [lane] = json.loads((host.folder / "race.json").read_text())["lanes"]
    assert losses_in(lane["events"]) == expected and lane["events"][-1]["type"] == "finished"
    assert not (host.folder / "ran").exists()
