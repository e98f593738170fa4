"""Ranks that are given a launcher's variables by hand, and the job scripts. `tests/cluster` has the real launchers."""

import os
import shutil
import signal

import pytest
from hosts import JOBS, SPECS, free_port, mpirun, read_until


def env(**variables):
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


def srun(rank, port):
    """What `srun --ntasks=2` on one host sets. Unlike mpirun, it leaves the other ranks running when one dies."""
    step = {"PROCID": rank, "LOCALID": rank, "NTASKS": 2, "JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_NODES": 1}
    return env(MASTER_PORT=port - 1, **{f"SLURM_{name}": value for name, value in step.items()})


def kubeflow(rank, port):
    return env(RANK=rank, WORLD_SIZE=2, MASTER_ADDR="127.0.0.1", MASTER_PORT=port - 1)


def pals(rank, port):
    return env(PMI_RANK=rank, PMI_SIZE=2, PMI_LOCAL_RANK=rank, PMI_LOCAL_SIZE=2, MASTER_PORT=port - 1)


def train_on_two_ranks(host, device, launcher):
    """Rank 0's outcome."""
    command, port = ["train", SPECS / "softmax.json", "--device", device, "--json"], free_port()
    with host.start(*command, under=launcher(0, port)) as first, host.start(*command, under=launcher(1, port)):
        return host.finish(first)


@pytest.mark.parametrize("launcher", [kubeflow, pals])
def test_ranks_without_local_rank_train_together(host, launcher):
    run = train_on_two_ranks(host.with_gaudi(modules="4,6"), "hpu", launcher)
    assert run.status == 0 and [rank["device"] for rank in run.one("started")["ranks"]] == ["hpu:0", "hpu:1"], run
    assert sorted(entry for entry in host.journal() if entry.startswith("take")) == ["take hpu-4", "take hpu-6"]
    assert ("no local rank" in run.stderr) == (launcher is kubeflow)


def test_gaudi_ranks_that_each_see_only_their_own_module(host):
    def one_module_each(rank, port):
        return [*kubeflow(rank, port), f"LOCAL_RANK={rank}", f"HABANA_VISIBLE_MODULES={[6, 4][rank]}"]

    run = train_on_two_ranks(host.with_gaudi(modules="4,6"), "auto", one_module_each)
    assert run.status == 0 and run.one("started")["device"]["id"] == "hpu:0+1", run
    assert sorted(entry for entry in host.journal() if entry.startswith("take")) == ["take hpu-4", "take hpu-6"]


def gpus_per_task(rank, port):
    return [*srun(rank, port), f"STANDIN_CUDA_CGROUP={rank}"]


@pytest.mark.parametrize("launcher", [srun, gpus_per_task])
def test_nccl_goes_through_the_host_only_where_cards_are_hidden_from_each_other(host, launcher):
    run = train_on_two_ranks(host.with_nvidia(), "cuda", launcher)
    assert run.status == 0, run
    assert ("through host memory" in run.one("started")["device"]["detail"]) == (launcher is gpus_per_task)


def test_a_failure_of_nccl_to_connect_blames_no_dead_rank(host):
    run = train_on_two_ranks(host.with_nvidia(NCCL_P2P_DISABLE=0), "cuda", gpus_per_task)
    message = run.one("failed")["message"]
    assert "could not join" in message and "--gpus-per-task" in message and "died" not in message


@pytest.mark.parametrize("victim", [0, 1])
def test_a_launched_rank_that_is_killed_ends_the_other(host, victim):
    command, port = ["train", host.endless_spec(), "--device", "torch-cpu", "--json"], free_port()
    with host.start(*command, under=srun(0, port)) as first, host.start(*command, under=srun(1, port)) as second:
        assert len(read_until(first, "started")["ranks"]) == 2
        read_until(first, "progress")
        [first, second][victim].kill()
        run = host.finish([first, second][1 - victim])
    if victim == 1:
        assert run.status == 1 and "ank 1" in run.one("failed")["message"], run
    else:
        assert run.stdout == "", run


# Like a container's runtime, it ends everything inside when it is told to stop.
CONTAINER = """trap 'kill -KILL 0' TERM; exec 3<&0; "$PYTHON" "$@" <&3 & wait"""


@pytest.mark.parametrize("wrapper", ['exec "$PYTHON" "$@"', CONTAINER], ids=["direct", "container"])
def test_a_signal_to_every_process_of_a_job_cancels_its_run(host, wrapper):
    command, port = ["train", host.with_wrapper(wrapper).endless_spec(), "--device", "torch-cpu", "--json"], free_port()
    with host.start(*command, under=srun(0, port)) as first, host.start(*command, under=srun(1, port)):
        read_until(first, "progress")
        # As `scancel` does, and in the worst order: rank 0 last.
        host.signal_all(signal.SIGTERM, last=first.pid)
        run = host.finish(first)
    assert (run.status, run.events[-1]["type"]) == (130, "cancelled"), run


def test_rank_0_says_that_it_waits_for_ranks_that_are_slow_to_set_up(host):
    host.with_package("torch", "import threading; threading.Event().wait()")
    command, port = ["train", "softmax", "--device", "torch-cpu"], free_port()
    with host.start(*command, under=srun(0, port)) as first, host.start(*command, under=srun(1, port)):
        assert "--alone" in next(line for line in first.stderr if "all 2 ranks to set up" in line)


def test_alone_ignores_the_launcher(host):
    run = host.train("softmax", "torch-cpu", "--alone", under=srun(1, 1))
    assert run.status == 0 and run.one("started")["device"]["id"] == "torch-cpu", run


def test_omp_num_threads_limits_each_engine_unless_threads_is_given(host):
    host.set(OMP_NUM_THREADS=1)
    # Enough work for many threads, whatever the vector width.
    spec = host.spec("lenet", batch_size=512, data={"train_limit": 512, "test_limit": 8})
    runs = [host.train(spec, "cpu"), host.train("softmax", "torch-cpu"), train_on_two_ranks(host, "torch-cpu", srun)]
    assert all("1 thread" in run.one("started")["device"]["detail"].split(", ") for run in runs), runs
    assert "2 threads" in host.train(spec, "cpu", "--threads", "2").one("started")["device"]["detail"]


def job_script(host, script, **variables):
    host.set(PBS_O_WORKDIR=host.folder, PBS_JOBID="7.head", SLURM_JOB_ID=7)
    host.set(PBS_NODEFILE=host.write("nodes", "localhost\nlocalhost\nlocalhost\n"))
    host.set(DERBY=os.environ["DERBY_BINARY"], SPEC=SPECS / "softmax.json", DEVICE="torch-cpu").set(**variables)
    with host.spawn(shutil.which("bash"), JOBS / script) as job:
        return host.finish(job)


@pytest.mark.parametrize(("script", "ranks"), [("train.pbs", 3), ("train.slurm", 2)])
def test_the_job_scripts_train_on_all_ranks(host, script, ranks):
    starter = " ".join(map(str, mpirun(2)))
    host.prepend("PATH", host.write("bin/srun", f'#!/bin/sh\nshift\nexec {starter} "$@"\n', executable=True).parent)
    # This Open MPI knows nothing of PBS.
    host.set(OMPI_ALLOW_RUN_AS_ROOT=1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
    run = job_script(host, script, MPIRUN=os.environ["DERBY_TEST_MPIRUN"])
    assert run.status == 0, run
    run.stdout = next(host.folder.glob("derby-7*.jsonl")).read_text()
    assert len(run.one("started")["ranks"]) == ranks and run.events[-1]["type"] == "finished"


@pytest.mark.parametrize(
    ("script", "variable"),
    [("train.slurm", "DERBY"), ("train.pbs", "DERBY"), ("train.pbs", "DERBY_PYTHON"), ("train.pbs", "MPIRUN")],
)
def test_a_job_script_names_the_program_that_it_lacks(host, script, variable):
    run = job_script(host, script, **{"PATH": "/nowhere", variable: ""})
    assert run.status == 127 and "was not found" in run.stderr and variable in run.stderr, run


def test_the_service_may_open_the_cards():
    unit = (JOBS.parent / "digit-derby.service").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in unit if "=" in line and not line.startswith("#"))
    assert {"render", "video"} <= set(settings["SupplementaryGroups"].split())
