"""Runs that go on from a checkpoint on every engine, and teams of ranks whose every process gets the signal."""

import json
import os
import signal

import pytest
from hosts import TESTS, free_port, read_until
from test_launchers import srun

KEEP = ["--checkpoint", "run.ckpt", "--resume", "run.ckpt"]
# The conformance limit for a GPU.
TOLERANCE = 2e-4


def spec(host):
    """Its events overfill a pipe, so that it cannot end before a signal. It has dropout, batch norm and Adam."""
    net = json.loads((TESTS / "conformance/moving.json").read_text())
    net["layers"][-1]["units"] = 100
    net["optimizer"]["lr"] = 0.001
    data = {"synthetic": {"shape": [1, 8, 8], "classes": 100, "train": 36, "test": 8}}
    changes = {"version": 2, "data": data, "batch_size": 8, "epochs": 6, "eval_every": 1}
    return host.write("spec.json", json.dumps(net | changes))


def losses(run):
    return [loss for event in run.all("progress") for loss in event["losses"]]


def first_part(host, device, number=signal.SIGTERM):
    """Stops a run just after its first step. Returns the steps that it has done."""
    with host.start("train", spec(host), "--device", device, "--json", *KEEP, "--checkpoint-every", "0") as process:
        read_until(process, "progress")
        host.signal_all(number)
        run = host.finish(process)
    assert run.status == 130 and "--resume" in run.stderr, run
    return run.one("cancelled")["step"]


@pytest.mark.parametrize("device", ["gpu:0", "torch-cpu"])
def test_on_its_own_device_a_run_goes_on_bit_for_bit(host, device):
    whole = host.train(spec(host), device)
    step = first_part(host, device, signal.SIGUSR1)
    rest = host.train(spec(host), device, *KEEP)
    assert 0 < step < 30 and losses(rest) == losses(whole)[step:], rest
    assert "moved" not in rest.one("restored")


def test_a_run_moves_to_other_engines_and_says_so(host):
    whole = host.train(spec(host), "cpu")
    step = first_part(host, "cpu")
    for device in ("gpu:0", "torch-cpu:0+1"):
        rest = host.train(spec(host), device, "--resume", "run.ckpt")
        assert losses(rest) == pytest.approx(losses(whole)[step:], rel=TOLERANCE), rest
        assert f"at step {step}, so it is not ranked" in rest.one("restored")["moved"]


def test_launched_ranks_write_a_checkpoint_when_all_their_processes_are_signalled(host):
    command, port = ["train", spec(host), "--device", "torch-cpu", "--json", *KEEP], free_port()
    command += ["--checkpoint-every", "0"]
    with host.start(*command, under=srun(0, port)) as first, host.start(*command, under=srun(1, port)) as second:
        read_until(first, "progress")
        host.signal_all(signal.SIGUSR1, last=first.pid)
        run = host.finish(first)
        assert (run.status, second.wait()) == (130, 0), run
    step = run.one("cancelled")["step"]
    rest = host.train(spec(host), "cpu", *KEEP)
    assert rest.one("restored")["step"] == step > 0 and "2 ranks" in rest.one("restored")["moved"]
    assert losses(rest) == pytest.approx(losses(host.train(spec(host), "cpu"))[step:], rel=TOLERANCE)


@pytest.mark.thorough
def test_a_step_that_outlasts_the_grace_is_given_up(host):
    with host.start("train", host.endless_spec(), "--device", "torch-cpu", "--json", *KEEP) as process:
        read_until(process, "progress")
        for interpreter in host.interpreters():
            os.kill(interpreter, signal.SIGSTOP)
        process.terminate()
        output = process.communicate(timeout=30)[0]
    assert process.returncode == 130 and json.loads(output.splitlines()[-1])["type"] == "cancelled"
    with host.start("train", host.endless_spec(), "--device", "cpu", "--json", *KEEP) as process:
        assert read_until(process, "restored")["step"] == 0
