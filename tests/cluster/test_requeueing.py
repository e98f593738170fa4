"""The scripts of `digit-derby job slurm`, under a real Slurm that ends their jobs."""

import pytest
from hosts import PATIENCE, wait_until
from runs import AWKWARD, events_in, expect_one_whole_run, held, job_script, long_spec, losses_in, wait_for_progress

TWO_NODES = ["--device=torch-cpu", "--nodes=2"]


@pytest.fixture(autouse=True)
def jobs_outlive_commands(host):
    with host.spawn("true"):
        yield


class Job:
    def __init__(self, host, slurm, script):
        self.slurm = slurm
        with host.spawn(*slurm.enter, "sbatch", "--parsable", script) as submission:
            self.id, complaint = (text.strip() for text in submission.communicate(timeout=PATIENCE))
        assert self.id, complaint
        self.log, self.output = host.folder / f"derby-{self.id}.jsonl", host.folder / f"slurm-{self.id}.out"

    def warn(self):
        """Sends now the signal that Slurm sends before the time limit."""
        self.slurm.ask("scancel", "--batch", "--signal=USR1", self.id)
        self.wait_for_warning()

    def wait_for_warning(self):
        wait_until(lambda: "time is nearly up" in self.output.read_text(), "no warning came", PATIENCE)

    def end(self):
        """Waits until the job has left the queue for good, and returns its state and how often it was requeued."""
        wait_until(lambda: not self.slurm.ask("squeue", "--noheader"), "the job did not end", PATIENCE)
        return self.slurm.ask(
            "squeue", "--noheader", "--states=all", f"--job={self.id}", "-O", "State,RestartCnt"
        ).split()


def uninterrupted(host, slurm, spec, device, nodes):
    return host.train(spec, device, "--threads=1", under=[*slurm.enter, "srun", f"--nodes={nodes}"])


def test_a_job_that_passes_its_time_limit_is_requeued_and_finishes_with_the_right_losses(host, slurm):
    spec = long_spec(host, "torch-cpu")
    # Slurm looks at the clock twice a minute, so with one minute its warning might come before the first step.
    job = Job(host, slurm, job_script(host, "slurm", spec, *TWO_NODES, "--time=2m", "--save", AWKWARD))
    with held(host, job.log):
        job.wait_for_warning()
    assert job.end() == ["COMPLETED", "1"], job.output.read_text()
    assert len(events_in(job.log)[0]["ranks"]) == 2 and (host.folder / AWKWARD).exists()
    expect_one_whole_run(host, [job.log], uninterrupted(host, slurm, spec, "torch-cpu", 2))


@pytest.mark.parametrize("cause", ["warning", "preemption"])
def test_a_job_on_one_device_is_requeued(host, slurm, cause):
    spec = long_spec(host, "cpu")
    job = Job(host, slurm, job_script(host, "slurm", spec))
    with held(host, job.log):
        job.warn() if cause == "warning" else slurm.ask("scontrol", "requeue", job.id)
    assert job.end() == ["COMPLETED", "1"], job.output.read_text()
    expect_one_whole_run(host, [job.log], uninterrupted(host, slurm, spec, "cpu", 1))


def test_scancel_requeues_nothing_and_leaves_a_checkpoint_for_a_new_job(host, slurm):
    spec = long_spec(host, "torch-cpu")
    script = job_script(host, "slurm", spec, *TWO_NODES, "--checkpoint", AWKWARD)
    first = Job(host, slurm, script)
    with held(host, first.log):
        slurm.ask("scancel", first.id)
    assert first.end() == ["CANCELLED", "0"]
    assert (host.folder / AWKWARD).exists(), first.output.read_text()
    second = Job(host, slurm, script)
    assert second.end() == ["COMPLETED", "0"], second.output.read_text()
    expect_one_whole_run(host, [first.log, second.log], uninterrupted(host, slurm, spec, "torch-cpu", 2))


def test_the_run_gets_its_cores_and_after_scancel_its_grace(host, slurm):
    slow = "#!/bin/bash\ntrap 'sleep 5; touch written; exit 130' TERM\ntouch started\nsleep 600 & wait\n"
    host.set(DERBY=host.write("slow-to-checkpoint", slow, executable=True))
    job = Job(host, slurm, job_script(host, "slurm", "softmax", threads=3))
    wait_until((host.folder / "started").exists, "the job did not start")
    assert "CPUs=3" in slurm.ask("scontrol", "show", "step", f"{job.id}.0").split()
    slurm.ask("scancel", job.id)
    assert job.end() == ["CANCELLED", "0"] and (host.folder / "written").exists()


def test_a_job_with_no_requeue_left_fails_and_says_how_to_go_on(host, slurm):
    job = Job(host, slurm, job_script(host, "slurm", host.endless_spec(), "--max-requeues=0"))
    wait_for_progress(job.log)
    job.warn()
    assert job.end() == ["FAILED", "0"]
    checkpoint = f"derby-{job.id}.checkpoint"
    assert f"DERBY_CHECKPOINT={checkpoint}" in job.output.read_text() and (host.folder / checkpoint).exists()


def test_a_run_that_fails_is_not_requeued(host, slurm):
    job = Job(host, slurm, job_script(host, "slurm", "softmax", "--data=nowhere"))
    assert job.end() == ["FAILED", "0"]
    assert "nowhere" in job.output.read_text() and not losses_in(events_in(job.log))
