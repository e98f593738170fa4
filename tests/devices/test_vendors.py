"""Habits of the vendors' packages that a run must work around."""

import sys

import pytest
from hosts import SPECS, wait_until


def taken(host):
    return sorted(entry.removeprefix("take ") for entry in host.journal() if entry.startswith("take"))


def test_each_rank_of_a_gaudi_group_takes_the_module_that_its_lane_names(host):
    run = host.with_gaudi(modules="2,4,6").train("softmax", "hpu:2+1")
    assert run.status == 0 and [rank["device"] for rank in run.one("started")["ranks"]] == ["hpu:2", "hpu:1"], run
    assert taken(host) == ["hpu-4", "hpu-6"]


@pytest.mark.parametrize("has_hl_smi", [True, False])
def test_a_busy_gaudi_card_is_refused_and_no_other_is_taken(host, has_hl_smi):
    host.with_gaudi()
    if not has_hl_smi:
        host.prepend("PATH", host.write("bin/hl-smi", "#!/bin/sh\nexit 1\n", executable=True).parent)
    with host.busy("hpu-1"):
        message = host.train("softmax", "hpu:1").one("failed")["message"]
    assert "hpu:1 is busy" in message and ("Without hl-smi" in message) != has_hl_smi
    assert taken(host) == []


@pytest.mark.thorough
def test_a_killed_build_of_veda_pytorch_hangs_no_later_import(host):
    host.with_aurora(["veda-14", "sol"], slots=[0], STANDIN_FAULT="endless-build")
    listed = {device["id"]: device for device in host.run("devices", "--json").json}
    assert "not compiled yet" in listed["ve:0"]["detail"] and host.journal() == []

    with host.start("train", SPECS / "softmax.json", "--device", "ve:0") as run:
        wait_until(lambda: "build" in host.journal(), "the run never began the build")
        run.kill()
        host.expect_no_process()
    assert list(host.folder.glob("cache/**/lock"))

    with host.set(STANDIN_FAULT="").spawn(sys.executable, "-c", "import veda.pytorch") as users_import:
        assert host.finish(users_import).status == 0
    assert host.train("softmax", "ve:0").status == 0
    listed = {device["id"]: device for device in host.run("devices", "--json").json}
    assert "SOL 0.6.0" in listed["ve:0"]["detail"]


def test_doctor_reports_the_users_own_stale_lock_and_leaves_it(host):
    lock = host.write("cache/torch_extensions/py312_cpu/veda_pytorch._C/lock")
    run = host.with_aurora(["veda-14", "sol"], slots=[0]).run("doctor", "--json", "ve")
    assert run.status == 0 and lock.exists(), run
    assert any(check["status"] == "warning" and str(lock) in check["finding"] for check in run.json)


def test_the_older_sol_offloads_transparently(host):
    host.with_aurora(["sol"], STANDIN_SOL="old", DERBY_VE_OFFLOAD="transparent")
    run = host.train("lenet", "ve:1")
    assert run.status == 0 and "SOL 0.3.1, transparent" in run.one("started")["device"]["detail"], run
    assert taken(host) == ["ve-1"]


def test_the_older_sol_multiplies_in_the_lab(host):
    host.with_aurora(["sol"], STANDIN_SOL="old")
    run = host.run("bench", "matmul", "--device", "ve:0", "--seconds", "1", "--json")
    assert run.status == 0 and run.all("measured"), run
