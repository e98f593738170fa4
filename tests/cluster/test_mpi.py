"""The binary and its PBS script under a real MPICH and Open MPI, neither of which has a PBS to ask."""

import os

import pytest
from hosts import JOBS, SPECS, read_until

MPICH, OPEN_MPI = os.environ["DERBY_TEST_MPICH"], os.environ["DERBY_TEST_MPIRUN"]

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


@pytest.mark.parametrize("mpirun", [MPICH, OPEN_MPI], ids=["MPICH", "Open MPI"])
def test_the_pbs_script_trains_on_each_line_of_its_node_file(host, slurm, mpirun):
    ssh = host.write("bin/ssh", REMOTE_SHELL, executable=True)
    host.prepend("PATH", ssh.parent).set(HYDRA_LAUNCHER_EXEC=ssh)
    host.set(OMPI_ALLOW_RUN_AS_ROOT=1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
    host.set(PBS_O_WORKDIR=host.folder, PBS_JOBID="7.head", PBS_NODEFILE=host.write("nodes", "head\nhead\nfar\n"))
    host.set(MPIRUN=mpirun, DERBY=os.environ["DERBY_BINARY"], SPEC=SPECS / "softmax.json", DEVICE="torch-cpu")
    with host.spawn(*slurm.enter, "bash", JOBS / "train.pbs") as job:
        run = host.finish(job)
    assert run.status == 0, run
    run.stdout = (host.folder / "derby-7.head.jsonl").read_text()
    assert [rank["host"] for rank in run.one("started")["ranks"]] == ["head", "head", "far"]
    assert run.events[-1]["type"] == "finished"
