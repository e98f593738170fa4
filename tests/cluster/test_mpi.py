"""The binary and its PBS scripts under a real MPICH and Open MPI, neither of which has a PBS to ask."""

import os
import signal

import pytest
from hosts import JOBS, SPECS, read_until
from runs import expect_one_whole_run, held, job_script, long_spec, processes_named

MPICH, OPEN_MPI = os.environ["DERBY_TEST_MPICH"], os.environ["DERBY_TEST_MPIRUN"]
both_mpis = pytest.mark.parametrize("mpirun", [MPICH, OPEN_MPI], ids=["MPICH", "Open MPI"])

# Stands in for ssh. Like a login on another node, it keeps neither the variables nor the working folder.
REMOTE_SHELL = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
node=$1
shift
cd /
exec unshare --uts env -i HOME="$HOME" PATH="$PATH" STANDIN_STATE="$STANDIN_STATE" sh -c "hostname $node; $*"
"""


def test_two_jobs_of_mpich_run_side_by_side(host, slurm):
    command = ["train", host.endless_spec(), "--device", "torch-cpu", "--json"]
    mpiexec = [*slurm.enter, MPICH, "-n", 2]
    with host.start(*command, under=mpiexec) as first:
        assert len(read_until(first, "started")["ranks"]) == 2
        # These ranks are the children of a script, and not of MPICH's proxy.
        with host.start(*command, under=[*mpiexec, "sh", "-c", '"$0" "$@"; exit']) as second:
            assert len(read_until(second, "started")["ranks"]) == 2
            read_until(second, "progress")
            read_until(first, "progress")


def test_mpich_without_a_size_is_refused(host, slurm):
    run = host.train("softmax", "torch-cpu", under=[*slurm.enter, MPICH, "-pmi-port", "-n", 2])
    assert run.status == 2 and "set WORLD_SIZE" in run.stderr, run


def allow_ssh(host):
    ssh = host.write("bin/ssh", REMOTE_SHELL, executable=True)
    host.prepend("PATH", ssh.parent).set(HYDRA_LAUNCHER_EXEC=ssh)
    return host.set(OMPI_ALLOW_RUN_AS_ROOT=1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)


@both_mpis
def test_the_pbs_script_trains_on_each_line_of_its_node_file(host, slurm, mpirun):
    allow_ssh(host)
    host.set(PBS_O_WORKDIR=host.folder, PBS_JOBID="7.head", PBS_NODEFILE=host.write("nodes", "head\nhead\nfar\n"))
    host.set(MPIRUN=mpirun, DERBY=os.environ["DERBY_BINARY"], SPEC=SPECS / "softmax.json", DEVICE="torch-cpu")
    with host.spawn(*slurm.enter, "bash", JOBS / "train.pbs") as job:
        run = host.finish(job)
    assert run.status == 0, run
    run.stdout = (host.folder / "derby-7.head.jsonl").read_text()
    assert [rank["host"] for rank in run.one("started")["ranks"]] == ["head", "head", "far"]
    assert run.events[-1]["type"] == "finished"


def run_as_pbs(host, slurm, script, job, **variables):
    """Starts a script with PBS's variables, and a `qsub` that only keeps what it is given."""
    qsub = host.write("bin/qsub", '#!/bin/sh\nprintenv $(echo "$2" | tr , " ") >values\necho "$@" >submitted\n', True)
    host.prepend("PATH", qsub.parent).set(PBS_O_WORKDIR=host.folder, PBS_JOBID=job, **variables)
    return host.spawn(*slurm.enter, "bash", script)


def submitted(host, script):
    """The variables that the next job would get."""
    flag, names, path = (host.folder / "submitted").read_text().split()
    assert (flag, path) == ("-v", str(script))
    (host.folder / "submitted").unlink()
    return dict(zip(names.split(","), (host.folder / "values").read_text().splitlines(), strict=True))


@both_mpis
def test_a_printed_pbs_script_submits_itself_again_and_finishes_with_the_right_losses(host, slurm, mpirun):
    allow_ssh(host).set(MPIRUN=mpirun, PBS_NODEFILE=host.write("nodes", "head\nfar\n"))
    spec, log = long_spec(host, "torch-cpu"), host.folder / "derby-7.head.jsonl"
    script = job_script(host, "pbs", spec, "--device=torch-cpu", "--nodes=2")
    with run_as_pbs(host, slurm, script, "7.head") as job:
        with held(host, log):
            # To `timeout`, this means that the time has passed.
            [timer] = processes_named(host, b"timeout")
            os.kill(timer, signal.SIGALRM)
        first = host.finish(job)
    assert first.status == 0, first
    with run_as_pbs(host, slurm, script, "8.head", **submitted(host, script)) as job:
        second = host.finish(job)
    assert second.status == 0 and not (host.folder / "submitted").exists(), second
    uninterrupted = host.train(spec, "torch-cpu", "--threads=1", under=[*slurm.enter, MPICH, "-n", 2])
    expect_one_whole_run(host, [log], uninterrupted)


def test_a_printed_pbs_script_keeps_its_own_time_and_counts_its_jobs(host, slurm):
    script = job_script(host, "pbs", host.endless_spec(), "--time=1m", "--max-requeues=1")
    script.write_text(script.read_text().replace("\nstop_after=40\n", "\nstop_after=3\n"))
    with run_as_pbs(host, slurm, script, "7.head", PBS_NODEFILE=host.write("nodes", "head\n")) as job:
        assert host.finish(job).status == 0
    with run_as_pbs(host, slurm, script, "8.head", **submitted(host, script)) as job:
        last = host.finish(job)
    assert last.status == 130 and "DERBY_FIRST_JOB=7.head" in last.stderr, last
    assert not (host.folder / "submitted").exists()
