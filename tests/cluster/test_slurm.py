"""The binary and its job script under a real Slurm."""

import os
import pty

import pytest
from hosts import JOBS, PATIENCE, SPECS, read_until, wait_until
from runs import DERBY, events_in


def ranks_in(path):
    events = events_in(path)
    assert events[-1]["type"] == "finished", events[-1]
    return len(events[0].get("ranks", [None]))


def sbatch(host, slurm, spec, *options):
    """Submits the job script as one task on each node, and returns the job's ID and its log."""
    script = "".join(line for line in (JOBS / "train.slurm").open() if not line.startswith("#SBATCH --gres"))
    host.set(DERBY=DERBY, SPEC=spec, DEVICE="torch-cpu")
    command = ["sbatch", "--parsable", "--ntasks-per-node=1", *options, host.write("train.slurm", script)]
    with host.spawn(*slurm.enter, *command) as submission:
        job = submission.communicate(timeout=PATIENCE)[0].strip()
    return job, host.folder / f"derby-{job}.jsonl"


@pytest.mark.parametrize("options", [["--nodes=1"], ["--nodes=2"], ["--nodes=2", "--mpi=pmi2"]], ids=" ".join)
def test_srun_trains_on_all_its_tasks(host, slurm, options):
    run = host.train("softmax", "torch-cpu", under=[*slurm.enter, "srun", "--ntasks=2", *options])
    assert run.status == 0 and len(run.one("started")["ranks"]) == 2, run


def test_the_job_script_trains_on_two_nodes(host, slurm):
    _, log = sbatch(host, slurm, SPECS / "softmax.json", "--wait")
    assert ranks_in(log) == 2


def test_the_shell_of_srun_trains_alone_and_a_step_inside_it_together(host, slurm):
    train = f"{DERBY} train {SPECS / 'softmax.json'} --json"
    # A script stands between srun and the binary, so that only the lack of a terminal tells the two cases apart.
    host.write("task", f"#!/bin/sh\n{train} --device torch-cpu\nexit\n", executable=True)
    typed = f"{train} --device cpu >alone 2>note; srun --overlap ./task >together </dev/null; exit\n"
    keyboard, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with host.spawn(*slurm.enter, "srun", "--ntasks=2", "--pty", "bash", "--norc", **streams) as shell:
        # What is typed before the prompt is lost.
        shown = b""
        while b"bash" not in shown:
            shown += os.read(keyboard, 4096)
        os.write(keyboard, typed.encode())
        assert shell.wait(PATIENCE) == 0
    os.close(keyboard)
    os.close(terminal)
    assert (ranks_in(host.folder / "alone"), ranks_in(host.folder / "together")) == (1, 2)
    assert "the command runs alone" in (host.folder / "note").read_text()


def test_a_task_whose_peers_run_something_else_says_that_it_waits(host, slurm):
    only_rank_0 = ["srun", "--ntasks=2", "sh", "-c", '[ "$SLURM_PROCID" != 0 ] || exec "$0" "$@"']
    with host.start("train", "softmax", "--device", "torch-cpu", under=[*slurm.enter, *only_rank_0]) as step:
        line = step.stderr.readline()
    assert "rank 0 of 2 under srun, waiting" in line and "--alone" in line


@pytest.mark.parametrize(("device", "nodes"), [("cpu", 1), ("torch-cpu", 1), ("torch-cpu", 2)])
def test_scancel_cancels_a_step(host, slurm, device, nodes):
    srun = [*slurm.enter, "srun", f"--nodes={nodes}"]
    with host.start("train", host.endless_spec(), "--device", device, "--json", under=srun) as step:
        read_until(step, "progress")
        slurm.ask("scancel", "--user=root")
        run = host.finish(step)
    assert run.events[-1]["type"] == "cancelled", run


def test_scancel_cancels_the_job_script(host, slurm):
    # The job outlives `sbatch`, and must outlive the end of its `spawn` too.
    with host.spawn("true"):
        job, log = sbatch(host, slurm, host.endless_spec())
        wait_until(lambda: len(events_in(log)) > 1, "the job never made progress")
        slurm.ask("scancel", job)
        host.expect_no_process()
    assert events_in(log)[-1]["type"] == "cancelled"
