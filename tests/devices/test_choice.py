"""Which device a run gets, and what it says about it."""

import pytest
from hosts import PATIENCE, SPECS, read_until


def stages(run):
    return {stage["stage"]: stage["device"] for stage in run.one("started")["placement"]}


def test_devices_lists_each_card_once_with_its_hardware_and_takes_none(host):
    host.with_gaudi(modules="4,6").with_aurora(slots=[0, 2, 5], VEDA_VISIBLE_DEVICES="5,2")
    with host.busy("hpu-4"), host.busy("ve-2"):
        devices = {device["id"]: device for device in host.run("devices", "--json").json}
    cards = {"hpu:0": "hpu-4", "hpu:1": "hpu-6", "ve:0": "ve-2", "ve:1": "ve-5"}
    assert {name: devices[name]["hardware"] for name in cards} == cards
    assert devices["torch-cpu"]["hardware"] == devices["cpu"]["hardware"]
    assert devices["hpu:0"]["name"] == "Gaudi HL-225 (stand-in)"
    assert host.journal() == []


@pytest.mark.parametrize("python", ["/nowhere/python", "false"])
def test_a_host_without_python_keeps_its_other_devices(host, python):
    devices = host.set(DERBY_PYTHON=python).run("devices", "--json", "--all").json
    problems = {device["id"]: device.get("problem") for device in devices}
    assert problems["torch-cpu"] and not problems["cpu"]
    assert host.train("softmax", "auto").status == 0
    assert host.train("softmax", "torch-cpu").status == 2


def test_a_ve_without_sol_is_listed_as_unavailable_with_the_reason(host):
    run = host.with_aurora(["veda"]).train("softmax", "ve:1")
    assert run.status == 2 and "has no SOL" in run.stderr, run
    problems = {device["id"]: device.get("problem") for device in host.run("devices", "--json", "--all").json}
    assert "has no SOL" in problems["ve:0"] and "has no SOL" in problems["ve:1"]


def test_auto_takes_the_best_device_and_says_why(host):
    started = host.with_aurora().with_gaudi().set(STANDIN_FAULT="OSError").train("softmax", "auto").one("started")
    assert started["device"]["id"] == "ve:0"
    assert "auto chose ve:0" in started["choice"] and "half installed" in started["choice"]
    assert host.set(STANDIN_FAULT="").train("softmax", "auto").one("started")["device"]["id"] == "hpu:0"


def test_a_missing_device_is_an_error_unless_a_fallback_is_allowed(host):
    run = host.train("softmax", "hpu:0")
    assert (run.status, run.stdout) == (2, "") and "habana_frameworks" in run.stderr, run
    started = host.train("softmax", "hpu:0", "--allow-fallback").one("started")
    assert f"Fell back from hpu:0 to {started['device']['id']}" in started["choice"]


@pytest.mark.thorough
def test_a_card_that_another_run_holds_is_busy(host):
    host.with_gaudi()
    with host.start("train", host.endless_spec(), "--device", "hpu:0", "--json") as holder:
        read_until(holder, "started")
        command = ["train", SPECS / "softmax.json", "--device", "hpu:0", "--json"]
        with host.start(*command) as refused, host.start(*command, "--allow-fallback") as moved:
            assert "hpu:0 is busy" in read_until(refused, "failed")["message"]
            assert "Fell back from hpu:0 to hpu:1" in read_until(moved, "started")["choice"]
            assert (refused.wait(PATIENCE), moved.wait(PATIENCE)) == (1, 0)


@pytest.mark.parametrize("offload", ["native", "transparent"])
@pytest.mark.thorough
def test_a_job_sees_only_its_own_vector_engine(host, offload):
    host.with_aurora(slots=[0, 2, 5], _VENODELIST="5 2", DERBY_VE_OFFLOAD=offload)
    with host.busy("ve-2"):
        run = host.train("lenet", "ve:1", "--log-placement")
        assert run.status == 0, run
        assert [entry for entry in host.journal() if entry.startswith("take")] == ["take ve-5"]
        assert "ve:0 is busy" in host.train("softmax", "ve:0").one("failed")["message"]
    placement = stages(run)
    assert [placement[stage] for stage in ("data", "loss")] == ["cpu", "cpu"]
    assert placement["optimizer"] == {"native": "ve:1", "transparent": "cpu"}[offload]
    assert placement["forward and backward"].startswith("ve:1")
    assert all(stage in run.stderr for stage in placement)


def test_cuda_keeps_every_stage_on_its_card(host):
    run = host.with_nvidia().train("lenet", "cuda:1")
    everything = ["data", "dropout masks", "forward and backward", "loss", "optimizer", "evaluation"]
    assert [stage for stage, device in stages(run).items() if device == "cuda:1"] == everything
    assert run.one("started")["device"]["hardware"] == "pci-0000:3c:00.0"


@pytest.mark.parametrize(
    ("device", "equip", "figures"),
    [
        ("hpu:1", lambda host: host.with_gaudi(modules="4,6"), [0.46, 768 << 20, 96 << 30]),
        ("cuda:1", lambda host: host.with_nvidia(), [0.6, 5 << 30, 16 << 30]),
        ("ve:0", lambda host: host.with_aurora(), [None, 3 << 20, None]),
        ("torch-cpu", lambda host: host, None),
    ],
)
@pytest.mark.thorough
def test_usage_streams(host, device, equip, figures):
    with equip(host).start("train", host.endless_spec(), "--device", device, "--json") as process:
        samples = (read_until(process, "usage")["devices"][0] for _ in range(20))
        usage = next(sample for sample in samples if sample.get("memory_bytes"))
    utilisation, used, total = (usage.get(name) for name in ("utilisation", "memory_bytes", "memory_total_bytes"))
    assert usage["device"].startswith(device)
    if figures:
        assert [utilisation, used, total] == pytest.approx(figures)
    else:
        assert 0 < utilisation <= 1 and 50 << 20 < used < total
