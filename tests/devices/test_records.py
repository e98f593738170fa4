"""What a run records of its hosts and of its energy, and `certify`, on stand-ins."""

import json
import time

import pytest
import torch
from hosts import free_port, read_until
from test_launchers import kubeflow


def assert_drew(run, watts):
    """The energy is that of the time from the first step to the end, of which the clocks leave out a little."""
    finished = run.one("finished")
    on_the_clock = finished["train_seconds"] + finished["eval_seconds"]
    assert 0.99 * on_the_clock <= finished["joules"] / watts <= time.time() - run.one("started")["hosts"][0]["time"], (
        run
    )


@pytest.mark.parametrize(
    ("device", "equip", "driver", "watts"),
    [
        ("cuda:1", lambda host: host.with_nvidia(), "550.54.15", 200),
        pytest.param(
            "cuda:0",
            lambda host: host.with_nvidia(STANDIN_FAULT="no-energy-counter"),
            "550.54.15",
            200,
            marks=pytest.mark.thorough,
        ),
        ("hpu:0", lambda host: host.with_gaudi(), "1.19.0-standin", 250),
    ],
)
def test_a_card_gives_its_driver_its_libraries_and_its_joules(host, device, equip, driver, watts):
    run = equip(host).train("softmax", device)
    started = run.one("started")
    (record,) = started["hosts"]
    assert (record["cards"], record["driver"]) == ([started["device"]["name"]], driver)
    assert record["libraries"]["PyTorch"] == torch.__version__ and "driver" not in started["device"]
    assert_drew(run, watts)


def test_launched_ranks_give_all_their_cards_and_the_joules_of_all(host):
    host.with_gaudi(modules="4,6")
    command, port = ["train", host.spec("softmax"), "--device", "hpu", "--json"], free_port()
    with host.start(*command, under=kubeflow(0, port)) as first, host.start(*command, under=kubeflow(1, port)):
        run = host.finish(first)
    assert [record["cards"] for record in run.one("started")["hosts"]] == [["Gaudi HL-225 (stand-in)"] * 2]
    assert_drew(run, 2 * 250)


def test_a_processor_gives_the_joules_that_rapl_counted_during_the_run(host):
    zone = "root/sys/class/powercap/intel-rapl:0"
    assert "joules" not in host.train("softmax", "cpu").one("finished")
    for name, text in {"name": "package-0", "max_energy_range_uj": "262143328850", "energy_uj": "5000000"}.items():
        host.write(f"{zone}/{name}", f"{text}\n")
    # Its events overflow the pipe, so it cannot end before they are read.
    with host.start("train", host.spec("softmax", epochs=300, eval_every=1), "--device", "cpu", "--json") as process:
        read_until(process, "progress")
        host.write("counter", "47000000\n").replace(host.folder / zone / "energy_uj")
        assert host.finish(process).one("finished")["joules"] == 42


def certify(host, device):
    host.set(XDG_DATA_HOME=host.folder / "data")
    outcome = host.run("certify", "--device", device, "--out", "file.json")
    return outcome, json.loads((host.folder / "file.json").read_text())


def test_a_device_that_fails_doctor_is_not_certified(host):
    host.with_gaudi()
    (host.root / "sys/module/habanalabs").rmdir()
    outcome, file = certify(host, "hpu:0")
    assert outcome.status == 1 and "modprobe habanalabs" in outcome.stderr and file["lanes"] == [], outcome
    for report in ("report.md", "report.csv"):
        assert host.run("report", "file.json", "--out", report).status == 0
        assert "modprobe habanalabs" in (host.folder / report).read_text()
    assert not (host.folder / "data").exists()


@pytest.mark.thorough
def test_pytorch_is_certified_until_its_version_changes(host):
    outcome, _ = certify(host, "torch-cpu")
    assert outcome.status == 0, outcome
    assert "certified" in host.train("softmax", "torch-cpu").one("started")["device"]
    listed = {device["id"]: "certified" in device for device in host.run("devices", "--json").json}
    assert [name for name, is_certified in listed.items() if is_certified] == ["torch-cpu"]
    (certificate,) = (host.folder / "data/digit-derby/certificates.v1").iterdir()
    certificate.write_text(certificate.read_text().replace(torch.__version__, "2.0.1"))
    assert "certified" not in host.train("softmax", "torch-cpu").one("started")["device"]
