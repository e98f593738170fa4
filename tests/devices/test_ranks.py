"""One run on several ranks, here and under launchers, and the benchmarks."""

import json
import os
import re
import signal
import statistics
import time

import pytest
from hosts import PATIENCE, SPECS, mpirun, read_until, wait_until


def test_a_group_reports_its_ranks_and_their_time_communicating(host):
    run = host.train("adam-tanh", "torch-cpu:0+1+2")
    ranks, finished = run.one("started")["ranks"], run.one("finished")
    assert [rank["rank"] for rank in ranks] == [0, 1, 2]
    assert all(rank["device"] == "torch-cpu" and rank["host"] and rank["name"] for rank in ranks)
    assert [rank["share"] for rank in ranks] == [7, 7, 6]
    assert 0 < finished["communication_seconds"] <= finished["train_seconds"]


def test_two_ranks_on_one_card_are_refused(host):
    run = host.with_gaudi(modules="3").train("softmax", "hpu:0+0")
    assert run.status == 2 and "hpu:0" in run.stderr, run
    run = host.train("softmax", "hpu", under=mpirun(2))
    assert run.status != 0 and not run.all("started"), run
    assert "card" in run.one("failed")["message"]


def test_vector_engines_do_not_train_together(host):
    run = host.with_aurora().train("softmax", "ve:0+1")
    assert run.status == 2 and "name one device" in run.stderr, run


def test_a_dead_rank_fails_the_run_and_leaves_no_process(host):
    with host.start("train", host.endless_spec(), "--device", "torch-cpu:0+1+2", "--json") as process:
        read_until(process, "progress")
        os.kill(host.interpreters()[-1], signal.SIGKILL)
        run = host.finish(process)
    assert run.status == 1 and "SIGKILL" in run.one("failed")["message"], run


@pytest.mark.thorough
def test_a_step_may_outlast_a_hosts_longest_silence_and_need_not_end_for_a_stop(host):
    arguments = ["train", host.endless_spec(), "--device", "torch-cpu", "--json"]
    with host.start(*arguments, under=mpirun(2)) as process:
        read_until(process, "progress")
        # To the other processes, an interpreter that is stopped is one in the middle of a long step.
        slow = host.interpreters()[-1]
        os.kill(slow, signal.SIGSTOP)
        time.sleep(35)
        os.kill(slow, signal.SIGCONT)
        while read_until(process, "progress")["train_seconds"] < 35:
            pass
        os.kill(slow, signal.SIGSTOP)
        began = time.monotonic()
        for pid in set(host.processes()) - {process.pid}:
            os.kill(pid, signal.SIGTERM)
        read_until(process, "cancelled")
        assert time.monotonic() - began < 10
        host.finish(process)


def test_ranks_under_mpirun_join_an_agent_as_one_device(host):
    with host.start("serve", "--port", "0", "--state-dir", "state") as agent:
        link = agent.stdout.readline().strip()
        with host.start("join", link, "--name", "job", "--device", "torch-cpu", under=mpirun(2)):
            lane = ["--agent", f"lab={link}", "--lane", "lab/job/torch-cpu:0+1", "--json"]
            events = []

            def raced():
                with host.start("race", SPECS / "softmax.json", *lane) as race:
                    events[:] = race.communicate(timeout=PATIENCE)[0].splitlines()
                    return race.returncode != 2

            wait_until(raced, "the job never offered its ranks")
    events = [json.loads(line) for line in events]
    assert events[-1]["type"] == "finished"
    assert [len(event["ranks"]) for event in events if event["type"] == "started"] == [2]


@pytest.mark.thorough
def test_bench_scaling(host):
    run = host.run("bench", "scaling", SPECS / "softmax.json", "--device", "torch-cpu:0+1", "--json")
    assert run.status == 0, run
    rows = run.json
    assert [(row["fixed"], row["devices"], row["batch_size"]) for row in rows] == [
        ("global_batch", 1, 32),
        ("global_batch", 2, 32),
        ("batch_per_device", 1, 32),
        ("batch_per_device", 2, 64),
    ]
    assert rows[0]["accuracy"] == pytest.approx(rows[1]["accuracy"], abs=0.003) != rows[3]["accuracy"]
    for row in rows:
        assert row["speed_up"] == pytest.approx(rows[0]["wall_seconds"] / row["wall_seconds"])
        assert row["efficiency"] == pytest.approx(row["speed_up"] / row["devices"])


def test_bench_synthetic(host):
    run = host.run("bench", "synthetic", SPECS / "lenet.json", "--device", "torch-cpu:0+1", "--json")
    assert run.status == 0, run
    each, total = run.json["per_device"], run.json["total"]
    assert total == pytest.approx({name: 2 * value for name, value in each.items()})
    assert total["mean"] > 0 and total["margin"] > 0
    assert total["spread"] == pytest.approx(1.96 * statistics.pstdev(run.json["speeds"]))
    assert (run.json["batch_size"], run.json["warm_up"], run.json["rounds"]) == (
        json.loads((SPECS / "lenet.json").read_text())["batch_size"],
        10,
        10,
    )


def test_bench_synthetic_gives_each_launched_rank_a_batch_and_prints_each_round(host):
    flags = ["--device", "torch-cpu", "--batch-size", "50", "--warm-up", "1", "--rounds", "2", "--round-batches", "3"]
    run = host.run("bench", "synthetic", SPECS / "residual-blocks.json", *flags, under=mpirun(2))
    assert run.status == 0, run
    _, batch, rounds, *speeds, each, total = run.stdout.splitlines()
    assert batch == "Global batch of 100, 50 for each device. Warm-up batches: 1"
    assert rounds == "Rounds: 2. Batches in each: 3"
    assert [re.fullmatch(r"Round (\d) +\S+ images/s per device, \S+ in total", line)[1] for line in speeds] == [
        "1",
        "2",
    ]
    for name, line in (("Per device", each), ("Total on 2", total)):
        assert re.fullmatch(rf"{name} +\S+ ± \S+ images/s \(95% interval\), ± \S+ \(1.96 deviations\)", line)
