"""A child that misbehaves costs its own run or device, says why, and leaves nothing behind."""

import os
import signal

import pytest
from hosts import read_until


def test_a_noisy_wrapper_does_no_harm(host):
    noise = "printf 'banner \\377 with no end'; head -c 300000 /dev/zero | tr '\\0' x >&2"
    # As a container would, it drops the environment and the working folder, and stays around as the parent.
    host.with_wrapper(f'{noise}; cd /; env -i STANDIN_STATE="$STANDIN_STATE" "$PYTHON" "$@"; echo goodbye')
    run = host.train("softmax", "torch-cpu")
    assert (run.status, run.events[-1]["type"]) == (0, "finished"), run
    assert "banner" not in run.stdout


def test_a_killed_child_fails_the_run_with_its_last_output(host):
    with host.with_gaudi().start("train", host.endless_spec(), "--device", "hpu:0", "--json") as process:
        read_until(process, "progress")
        (python,) = host.interpreters()
        os.kill(python, signal.SIGKILL)
        run = host.finish(process)
    assert run.status == 1 and run.events[-1]["type"] == "failed", run
    assert "SIGKILL" in run.events[-1]["message"] and "[vendor] opened hpu-0" in run.events[-1]["message"]


def test_a_child_that_runs_out_of_memory_gives_the_cure(host):
    # The first layer's output takes 2 GB.
    layers = [{"type": "conv2d", "channels": 320, "kernel": 1}, {"type": "max_pool", "size": 28}, {"type": "flatten"}]
    layers.append({"type": "linear", "units": 10})
    spec = host.spec("softmax", layers=layers, batch_size=2000, data={"train_limit": 2000, "test_limit": 1})
    run = host.with_wrapper('ulimit -d 1500000; exec "$PYTHON" "$@"').train(spec, "torch-cpu", "--threads", "1")
    assert run.status == 1, run
    assert "ran out of memory" in run.one("failed")["message"] and "smaller batch_size" in run.one("failed")["message"]


def test_losses_that_are_not_finite_end_the_run_as_diverged(host):
    run = host.train(host.spec("lenet", optimizer={"type": "sgd", "lr": 1e30}), "torch-cpu")
    assert (run.status, run.events[-1]["type"]) == (3, "diverged"), run


def test_ctrl_c_cancels_and_frees_the_card(host):
    with host.with_gaudi().start("train", host.endless_spec(), "--device", "hpu:0", "--json") as process:
        read_until(process, "progress")
        for pid in (*host.interpreters(), process.pid):
            os.kill(pid, signal.SIGINT)
        run = host.finish(process)
    assert (run.status, run.events[-1]["type"]) == (130, "cancelled"), run


def test_a_group_is_a_lane_and_a_killed_agent_leaves_no_child(host):
    with host.start("serve", "--port", "0", "--state-dir", "state") as agent:
        lane = ["--agent", f"lab={agent.stdout.readline().strip()}", "--lane", "lab/torch-cpu:0+1", "--json"]
        with host.start("race", host.endless_spec(), *lane) as race:
            assert len(read_until(race, "started")["ranks"]) == 2
            read_until(race, "progress")
            assert len(host.interpreters()) == 2
            race.kill()
            agent.kill()
            host.expect_no_process()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import os, signal; print('last words'); os.kill(os.getpid(), signal.SIGSEGV)", "last words"),
        ("import ctypes; ctypes.PyDLL(None).sleep(600)", "--probe-timeout"),
    ],
    ids=["crash", "hang"],
)
def test_a_broken_probe_costs_only_its_own_device(host, source, words):
    # An empty PyTorch loads at once, so the limit can be short without a slow machine reaching it.
    host.with_package("habana_frameworks", source).with_package("torch", "__version__ = '2.0.0'")
    devices = host.run("devices", "--json", "--all", "--probe-timeout", "5s").json
    problems = {device["id"].partition(":")[0]: device.get("problem") for device in devices}
    assert words in problems["hpu"]
    assert not problems["torch-cpu"] and not problems["cpu"]
