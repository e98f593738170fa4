"""What the ranks keep depends on their room, and a run that cannot fit is refused before it allocates."""

import json
import re

import conform
import numpy as np
import pytest
import reference
from derby_torch import host_memory
from hosts import SPECS

MIB = 1 << 20
WIDE = [{"type": "conv2d", "channels": 32, "kernel": 1}, {"type": "max_pool", "size": 28}, {"type": "flatten"}]
WIDE_RUN = {"layers": [*WIDE, {"type": "linear", "units": 10}], "data": {"train_limit": 2000, "test_limit": 1}}


def with_limit(host, mebibytes):
    """As under Slurm, the limit is on a group above the process's own."""
    host.write("root/proc/self/cgroup", "0::/job/task\n")
    for group, limit in (("job", mebibytes * MIB), ("job/task", "max")):
        host.write(f"root/sys/fs/cgroup/{group}/memory.max", f"{limit}\n")
        host.write(f"root/sys/fs/cgroup/{group}/memory.current", "0\n")
    return host


def stage(run, name):
    return next(each["device"] for each in run.one("started")["placement"] if each["stage"] == name)


def test_the_hosts_room_is_the_least_that_the_machine_and_its_control_groups_leave(host, monkeypatch):
    monkeypatch.setattr(host_memory, "ROOT", host.root)
    host.write("root/proc/meminfo", "MemTotal:  9000000 kB\nMemAvailable:  1024000 kB\nHugePages_Total:  0\n")
    assert host_memory.room() == 1000 * MIB
    with_limit(host, 2000)
    assert host_memory.room() == 1000 * MIB
    host.write("root/sys/fs/cgroup/job/memory.current", str(1500 * MIB))
    host.write("root/sys/fs/cgroup/job/memory.stat", f"anon 5\nactive_file {30 * MIB}\ninactive_file {70 * MIB}\n")
    assert host_memory.room() == 600 * MIB
    # In a container, version 1 names a group that is mounted as the root.
    host.write("root/proc/self/cgroup", "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n")
    host.write("root/sys/fs/cgroup/memory/memory.limit_in_bytes", str(400 * MIB))
    host.write("root/sys/fs/cgroup/memory/memory.usage_in_bytes", str(100 * MIB))
    assert host_memory.room() == 300 * MIB


def test_ranks_that_pass_a_control_groups_limit_are_told_the_largest_batch(host):
    def train(batch_size):
        return host.train(host.spec("softmax", batch_size=batch_size, epochs=1, **WIDE_RUN), "torch-cpu:0+1")

    with_limit(host, 700)
    run = train(2000)
    message = run.one("failed")["message"]
    assert run.status == 1 and not run.all("started"), run
    assert re.search(r"A batch of 2000 needs .* The host, which 2 ranks share, has room for 700 MiB", message)
    assert train(int(re.search(r"`batch_size` of (\d+) or less", message)[1])).status == 0


def test_a_cpu_rank_starts_without_the_caches_that_fragment_its_heap(host):
    host.set(GLIBC_TUNABLES="glibc.malloc.perturb=0").with_wrapper(
        'echo "$GLIBC_TUNABLES" >tunables; exec "$PYTHON" "$@"'
    )
    assert host.train("softmax", "torch-cpu").status == 0
    tunables = (host.folder / "tunables").read_text().strip().split(":")
    assert tunables[0] == "glibc.malloc.tcache_count=0" and tunables[-1] == "glibc.malloc.perturb=0"


@pytest.mark.parametrize("device", ["cuda:0", "hpu:0", "ve:1"])
def test_a_card_without_the_room_refuses(host, device):
    {"cuda:0": host.with_nvidia, "hpu:0": host.with_gaudi, "ve:1": host.with_aurora}[device]()
    host.set(STANDIN_FREE_MIB=1024).write("root/sys/class/ve/veslot1/memory_size", "1\n")
    run = host.train(host.spec("softmax", batch_size=2000, **WIDE_RUN), device)
    assert run.status == 1 and "The card has room for 1.0 GiB" in run.one("failed")["message"], run


@pytest.mark.parametrize(
    ("device", "free", "place", "detail"),
    [
        ("cuda:0", 1000, "cuda:0", "CUDA graph"),
        ("cuda:0+1", 257, "cpu, sent to cuda:0 with each step", "CUDA graphs would need more memory"),
        pytest.param("hpu:0", 1000, "hpu:0", "lazy mode", marks=pytest.mark.thorough),
        pytest.param("hpu:0", 257, "cpu, sent to hpu:0 with each step", "lazy mode", marks=pytest.mark.thorough),
    ],
)
def test_a_colour_set_gives_the_oracles_losses_on_the_card_or_off_it(host, device, free, place, detail):
    spec = json.loads((SPECS / "crop-pad-flip.json").read_text())
    synthetic = spec["data"]["synthetic"]
    synthetic.update(shape=[3, 30, 36], test=200)
    spec["data"]["mean"] = [0.4, 0.5, 0.6]
    spec["batch_size"] = 17
    parts = [reference.made_up(synthetic, part) for part in (0, 1)]
    np.savez(host.folder / "set.npz", x_train=parts[0][0], y_train=parts[0][1], x_test=parts[1][0], y_test=parts[1][1])
    host = host.with_gaudi(lazy=True) if device.startswith("hpu") else host.with_nvidia()
    run = host.set(STANDIN_FREE_MIB=free).train(host.write("spec.json", json.dumps(spec)), device, "--data", "set.npz")
    assert run.status == 0, run
    assert list(conform.problems(run.events, reference.train(spec, parts=parts), 5e-5)) == []
    assert stage(run, "data") == place and detail in run.one("started")["device"]["detail"]
