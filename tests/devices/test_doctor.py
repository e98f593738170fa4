"""`doctor` names the layer that fails, and its cure."""

import shutil

import pytest
from hosts import Host, two_at_a_time


def gaudi(fault):
    return lambda host: host.with_gaudi().set(STANDIN_FAULT=fault)


def nvidia(fault="", **options):
    return lambda host: host.with_nvidia(STANDIN_FAULT=fault, **options)


def without(path, equip):
    def remove(host):
        target = equip(host).root / path
        shutil.rmtree(target) if target.is_dir() else target.unlink()

    return remove


def torch_that(source):
    return lambda host: host.with_package("torch", source)


def without_torch(host):
    host.with_wrapper('exec "$PYTHON" -S "$@"')


def ve_gcc_first(host):
    host.with_aurora().prepend("PATH", host.write("root/opt/nec/ve/bin/gcc", executable=True).parent)


# The kind, its host, the layer that fails, and words of the finding and of the cure.
FAILURES = {
    "no python": ("torch-cpu", lambda host: host.set(DERBY_PYTHON="/nowhere"), "interpreter", "not found", "--python"),
    "no torch": ("torch-cpu", without_torch, "interpreter", "has no PyTorch", "Install PyTorch"),
    "old torch": ("torch-cpu", torch_that("__version__ = '1.13.1'"), "interpreter", "1.13.1", "2.0 or later"),
    "broken torch": ("torch-cpu", torch_that("raise OSError('libmkl.so')"), "interpreter", "libmkl.so", "Install"),
    "no gaudi driver": ("hpu", without("sys/module/habanalabs", Host.with_gaudi), "driver", "habanalabs", "modprobe"),
    "habana import": ("hpu", gaudi("ImportError"), "bridge", "ImportError", "from one release"),
    "habana assertion": ("hpu", gaudi("AssertionError"), "bridge", "AssertionError", "from one release"),
    "habana library": ("hpu", gaudi("OSError"), "bridge", "OSError", "from one release"),
    "hidden gpu": ("cuda", nvidia("no-card"), "driver", "shows no card", "CUDA_VISIBLE_DEVICES"),
    "driver mismatch": ("cuda", nvidia("driver-mismatch"), "driver", "error 803", "reboot"),
    "cpu build": ("cuda", nvidia("cpu-build"), "bridge", "without CUDA", "CUDA 12.4"),
    "old driver": ("cuda", nvidia("old-driver"), "bridge", "too old", "Update the driver"),
    "new card": ("cuda", nvidia(STANDIN_CUDA_ARCHITECTURES="sm_75"), "bridge", "8.6, and is newer", "newer CUDA"),
    "corrupt copy": ("cuda", nvidia("corrupt-copy"), "copy", "corrupted", "iommu=soft"),
    "hung copy": ("cuda", nvidia("hung-copy", DERBY_PROBE_TIMEOUT="20s"), "copy", "20 s", "iommu=soft"),
    "no veslot": ("ve", lambda host: host.with_aurora(slots=[]), "driver", "/dev/veslotN", "VEOS"),
    "no sol": ("ve", lambda host: host.with_aurora(["veda"]), "bridge", "no SOL", "Install NEC's SOL"),
    "no veda": ("ve", lambda host: host.with_aurora(["sol"]), "bridge", "veda-pytorch", "--ve-offload transparent"),
    "dead veda": ("ve", lambda host: host.with_aurora(STANDIN_FAULT="no-library"), "bridge", "torch.ve is", "matches"),
    "other sol": ("ve", lambda host: host.with_aurora(STANDIN_SOL="different"), "bridge", "SOL 9.9.9", "experimental"),
    "no nc++": ("ve", without("opt/nec/ve/bin/nc++", Host.with_aurora), "compiler", "nc++", "NCXX"),
    "wrong NLD": ("ve", lambda host: host.with_aurora(NLD="/nowhere/nld"), "compiler", "/nowhere/nld", "NLD"),
    "ve gcc": ("ve", ve_gcc_first, "compiler", "the VE's own", "behind the host's compilers"),
}


def with_status(run, status):
    return [check for check in run.json if check["status"] == status]


@pytest.mark.thorough
def test_each_failure_has_its_layer_and_cure(tmp_path):
    def check(name):
        kind, equip, layer, finding, cure = FAILURES[name]
        equip(host := Host(tmp_path / name.replace(" ", "-")))
        run = host.run("doctor", "--json", kind)
        assert run.status == 1, run
        first = with_status(run, "failed")[0]
        assert (first["kind"], first["layer"]) == (kind, layer), run
        assert finding in first["finding"] and cure in first["finding"] + first["cure"], run

    two_at_a_time(check, FAILURES)


@pytest.mark.parametrize(
    ("kind", "equip", "layers"),
    [
        ("hpu", lambda host: host.with_gaudi(modules="0"), ["card", "driver", "interpreter", "bridge", "run"]),
        (
            "ve",
            lambda host: host.with_aurora(slots=[1]),
            ["card", "driver", "interpreter", "bridge", "compiler", "run"],
        ),
    ],
)
def test_a_sound_host_passes_each_layer_in_turn(host, kind, equip, layers):
    run = equip(host).run("doctor", "--json", kind)
    assert run.status == 0, run
    assert list(dict.fromkeys(check["layer"] for check in with_status(run, "ok"))) == layers


def test_one_card_that_is_too_new_leaves_the_other_usable(host):
    run = host.with_nvidia(cards="9.0,8.0").run("doctor", "--json", "cuda")
    assert any(check["layer"] == "run" and "cuda:1" in check["finding"] for check in with_status(run, "ok")), run
    assert all("cuda:0" in check["finding"] for check in with_status(run, "failed"))
    assert run.status == 1


def test_absent_kinds_fail_only_when_named(host):
    run = host.run("doctor")
    assert run.status == 0 and "a short run gave the expected losses" in run.stdout, run
    assert host.run("doctor", "hpu").status == 1


def test_missing_ve_libraries_and_a_stale_ve_exec_are_reported_and_nothing_is_killed(host):
    host.with_aurora(slots=[0])
    (host.root / "opt/nec/ve/lib/libcblas.so").unlink()
    (host.root / "opt/nec/ve/lib/libnc++.so").rename(host.write("elsewhere/libnc++.so"))
    host.set(VE_LD_LIBRARY_PATH=host.folder / "elsewhere")
    script = host.write("ve_exec", "#!/bin/sh\necho ready\nwhile sleep 1; do :; done\n", executable=True)
    with host.spawn(script) as stale:
        stale.stdout.readline()
        with host.start("doctor", "ve") as doctor:
            report = doctor.communicate(timeout=240)[0]
        assert stale.poll() is None
    assert str(stale.pid) in next(line for line in report.splitlines() if "ve_exec" in line)
    assert "VE_LD_LIBRARY_PATH has libcblas.so." in report
