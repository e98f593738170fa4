"""One run on several ranks, here and under launchers, and the benchmarks."""

import json
import os
import signal
import socket

import pytest
from hosts import PATIENCE, SPECS, TESTS, mpirun, read_until, wait_until

JOBS = TESTS.parent / "scripts/jobs"


def test_a_team_reports_its_ranks_and_their_time_communicating(host):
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


def srun(rank, port):
    """What `srun --ntasks=2` on one host sets. Unlike mpirun, it leaves the other ranks running when one dies."""
    step = {"PROCID": rank, "LOCALID": rank, "NTASKS": 2, "JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_NODES": 1}
    return ["env", *(f"SLURM_{name}={value}" for name, value in step.items()), f"MASTER_PORT={port - 1}"]


@pytest.mark.parametrize("victim", [0, 1])
def test_a_launched_rank_that_is_killed_ends_the_other(host, victim):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["train", host.endless_spec(), "--device", "torch-cpu", "--json"]
    with host.start(*command, under=srun(0, port)) as first, host.start(*command, under=srun(1, port)) as second:
        assert len(read_until(first, "started")["ranks"]) == 2
        read_until(first, "progress")
        [first, second][victim].kill()
        run = host.finish([first, second][1 - victim])
    if victim == 1:
        assert run.status == 1 and "ank 1" in run.one("failed")["message"], run
    else:
        assert run.stdout == "", run


def test_alone_ignores_the_launcher(host):
    run = host.train("softmax", "torch-cpu", "--alone", under=srun(1, 1))
    assert run.status == 0 and run.one("started")["device"]["id"] == "torch-cpu", run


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


@pytest.mark.parametrize("script", ["train.pbs", "train.slurm"])
def test_the_job_scripts_train_on_all_ranks(host, script):
    starter = " ".join(map(str, mpirun(2)))
    host.prepend("PATH", host.write("bin/srun", f'#!/bin/sh\nshift\nexec {starter} "$@"\n', executable=True).parent)
    host.write("bin/mpirun", f'#!/bin/sh\nexec {starter} "$@"\n', executable=True)
    host.set(PBS_O_WORKDIR=host.folder, PBS_JOBID="7.head", SLURM_JOB_ID=7)
    host.set(PBS_NODEFILE=host.write("nodes", "localhost\nlocalhost\n"))
    host.set(DERBY=os.environ["DERBY_BINARY"], SPEC=SPECS / "softmax.json", DEVICE="torch-cpu")
    with host.spawn("bash", JOBS / script) as job:
        run = host.finish(job)
    assert run.status == 0, run
    run.stdout = next(host.folder.glob("derby-7*.jsonl")).read_text()
    assert len(run.one("started")["ranks"]) == 2 and run.events[-1]["type"] == "finished"
