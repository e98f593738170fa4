"""Training images a second: the native engines and plain PyTorch in turn, on the same specs and threads.

A NAME is a spec, `threads` for two threads against one, `gpus` for the hardware GPUs, or `resnets`, which takes minutes
and runs only if it is named. tests/oracle must be on PYTHONPATH.
DERBY_PYTHON names an interpreter whose PyTorch has CUDA, if this one's does not.

With --baseline, the same rows are measured on two builds of digit-derby, and a software GPU gets a row too.
"""

import os
import statistics
import sys
from collections.abc import Callable
from functools import partial

import options
import runs
import tables
import workloads
from flops import training_flops
from options import Options
from runs import Run
from workloads import Json

# The images that take PyTorch a second or two, and the ratio to reach.
PRESETS = {"lenet": (19_200, 5), "wide-batch-cnn": (12_000, 2.5), "gaudi-mlp": (60_000, 2), "pytorch-cnn": (1_280, 2)}
VARIED_TARGET = 1
THREADS_TARGET = 1.7
RESNETS = ("resnet18", "resnet50")
RESNET_STEPS = 3
PEER = "PyTorch"
# A software GPU would take minutes over all of MNIST.
SOFTWARE_GPU_IMAGES = 1_920


def speed(results: list[Run]) -> float:
    return statistics.median(run.speed for run in results)


def speeds(results: list[Run]) -> str:
    return tables.spread(run.speed for run in results)


def gigaflops(spec: Json, results: list[Run]) -> str:
    return f"{speed(results) * training_flops(spec) / 1e9:,.1f}"


def peak(results: list[Run]) -> str:
    return tables.megabytes(max(run.peak_bytes for run in results))


def ratio_and_verdict(ours: list[Run], theirs: list[Run], target: float) -> tuple[str, str]:
    ratio = speed(ours) / speed(theirs)
    return f"{ratio:.2f}×", tables.verdict(f"{target}×", ratio >= target)


def medians(chosen: Options) -> str:
    return f"Median training images/s (and range) of {tables.counted(chosen.rounds, 'round')}"


def cpu_table(chosen: Options, devices: list[Json], cases: list[tuple[str, Json, float]]) -> None:
    hardware = next(device["name"] for device in devices if device["id"] == "cpu")
    bridges = [device["id"] for device in devices if device["id"] == "torch-cpu"]
    for index, (name, spec, target) in enumerate(cases):
        peer = runs.PyTorch(spec, chosen.threads)
        if index == 0:
            tables.heading(
                f"{medians(chosen)} on {tables.counted(chosen.threads, 'thread')} of {hardware}, against "
                f"{peer.trial['build']}. GFLOP/s and peak memory are `cpu`'s / PyTorch's.",
                *("Spec", "Batch", "`cpu`", PEER, *(f"`{lane}`" for lane in bridges)),
                *("Ratio", "Target", "GFLOP/s", "Peak memory", "PyTorch's settings"),
            )
        lanes = {lane: partial(runs.derby, chosen.binary, spec, lane, chosen.threads) for lane in ["cpu", *bridges]}
        results = runs.in_turn({**lanes, PEER: peer}, chosen.rounds)
        ours, theirs = results["cpu"], results[PEER]
        tables.row(
            f"`{name}`",
            f"{spec['batch_size']:,}",
            *(speeds(results[contender]) for contender in ["cpu", PEER, *bridges]),
            *ratio_and_verdict(ours, theirs, target),
            f"{gigaflops(spec, ours)} / {gigaflops(spec, theirs)}",
            f"{peak(ours)} / {peak(theirs)}",
            ", ".join(peer.trial["settings"]),
        )


def resnets_table(chosen: Options, devices: list[Json]) -> None:
    hardware = next(device["name"] for device in devices if device["id"] == "cpu")
    lanes = [device["id"] for device in devices if device["id"] in ("cpu", "torch-cpu")]
    for index, name in enumerate(RESNETS):
        preset = workloads.preset(name)
        spec = workloads.for_timing(preset, RESNET_STEPS * preset["batch_size"])
        contenders = {f"`{lane}`": partial(runs.derby, chosen.binary, spec, lane, chosen.threads) for lane in lanes}
        contenders[PEER] = partial(runs.pytorch, spec, chosen.threads, "channels_last", "foreach")
        results = runs.in_turn(contenders, chosen.rounds)
        if index == 0:
            tables.heading(
                f"{medians(chosen)} of {RESNET_STEPS} steps on {tables.counted(chosen.threads, 'thread')} of "
                f"{hardware}, against {results[PEER][0].events[-1]['build']}, eager and channels last.",
                *("Spec", "Batch", "Engine", "Images/s", "Against PyTorch", "GFLOP/s", "Peak memory"),
            )
        for contender, own in results.items():
            tables.row(
                *(f"`{name}`", str(spec["batch_size"]), contender, tables.spread((run.speed for run in own), ".2f")),
                *(f"{speed(own) / speed(results[PEER]):.2f}×", gigaflops(spec, own), peak(own)),
            )


def threads_table(chosen: Options, lenet: Json) -> None:
    contenders = {str(threads): partial(runs.derby, chosen.binary, lenet, "cpu", threads) for threads in (1, 2)}
    results = runs.in_turn(contenders, chosen.rounds)
    tables.heading(
        f"{medians(chosen)}: `lenet` on `cpu`.", "Threads", "Images/s", "Ratio", "Target", "GFLOP/s", "Peak memory"
    )
    for threads, own in results.items():
        comparison = ("", "") if threads == "1" else ratio_and_verdict(own, results["1"], THREADS_TARGET)
        tables.row(threads, speeds(own), *comparison, gigaflops(lenet, own), peak(own))


def gpu_table(chosen: Options, devices: list[Json], lenet: Json) -> None:
    gpus = [each for each in devices if each["id"].startswith(("gpu:", "cuda:")) and not each["software"]]
    if not gpus:
        print("\nThis machine has no hardware GPU, so there is no table for `gpu:N` and `cuda:N`.")
        return
    contenders: dict[str, Callable[[], Run]] = {
        f"`{gpu['id']}`, {gpu['name']}": partial(runs.derby, chosen.binary, lenet, gpu["id"], chosen.threads)
        for gpu in gpus
    }
    peer = runs.PyTorch(lenet, chosen.threads, "cuda", os.environ.get("DERBY_PYTHON", sys.executable))
    baseline = None
    if "problem" in peer.trial:
        print(f"\n{peer.trial['problem']}, so the GPUs have no peer. Set DERBY_PYTHON to an interpreter that does.")
    else:
        baseline = ", ".join([peer.trial["build"], peer.trial["hardware"], *peer.trial["settings"]])
        contenders[baseline] = peer
    results = runs.in_turn(contenders, chosen.rounds)
    tables.heading(
        f"{medians(chosen)}: `lenet` on GPUs.", "Device", "Images/s", "Against PyTorch", "GFLOP/s", "Peak host memory"
    )
    for name, own in results.items():
        ratio = f"{speed(own) / speed(results[baseline]):.2f}×" if baseline else ""
        tables.row(name, speeds(own), ratio, gigaflops(lenet, own), peak(own))


def baseline_row(chosen: Options, baseline: str, name: str, spec: Json, device: str, threads: int) -> None:
    before: list[Run] = []
    after: list[Run] = []
    builds = [(baseline, before), (chosen.binary, after)]
    for _ in range(chosen.rounds):
        for binary, results in builds:
            results.append(runs.derby(binary, spec, device, threads))
        # Neither build always gets the warmer processor.
        builds.reverse()
    ratios = tables.spread((new.speed / old.speed for old, new in zip(before, after, strict=True)), ".2f", "×")
    memory = f"{peak(before)} / {peak(after)}"
    tables.row(f"`{name}`", f"`{device}`", str(threads), speeds(before), speeds(after), ratios, memory)


def baseline_table(chosen: Options, baseline: str, devices: list[Json], specs: dict[str, Json], lenet: Json) -> None:
    lanes = [device for device in devices if device["id"] in ("cpu", "torch-cpu")]
    rows = [(name, spec, lane["id"], chosen.threads) for name, spec in specs.items() for lane in lanes]
    if "threads" in chosen.names:
        rows += [("lenet", lenet, "cpu", threads) for threads in (1, 2)]
    if "gpus" in chosen.names:
        for gpu in (device for device in devices if device["id"].startswith(("gpu:", "cuda:"))):
            spec = workloads.for_timing(lenet, SOFTWARE_GPU_IMAGES) if gpu["software"] else lenet
            rows.append(("lenet", spec, gpu["id"], chosen.threads))
    used = {device for _, _, device, _ in rows}
    hardware = ", ".join(f"`{device['id']}` is {device['name']}" for device in devices if device["id"] in used)
    tables.heading(
        f"{medians(chosen)}; {hardware}. Each round gives one ratio, which is above 1 where this build is faster.",
        *("Spec", "Device", "Threads", "Baseline", "This build", "Ratio", "Peak memory (baseline / this build)"),
    )
    for row in rows:
        baseline_row(chosen, baseline, *row)


def main() -> None:
    cases: list[tuple[str, Json, float]] = [
        (name, workloads.for_timing(workloads.preset(name), images), target)
        for name, (images, target) in PRESETS.items()
    ]
    cases += [(name, workloads.for_timing(spec), VARIED_TARGET) for name, spec in workloads.varied_specs().items()]
    names = [*(name for name, _, _ in cases), "threads", "gpus"]
    chosen = options.parse(__doc__, names, rounds=3, takes_baseline=True, slow=["resnets"])
    devices, lenet = runs.devices(chosen.binary), workloads.for_timing(workloads.preset("lenet"))
    if chosen.baseline:
        specs = {name: spec for name, spec, _ in cases if name in chosen.names}
        baseline_table(chosen, chosen.baseline, devices, specs, lenet)
        return
    cpu_table(chosen, devices, [case for case in cases if case[0] in chosen.names])
    if "threads" in chosen.names:
        threads_table(chosen, lenet)
    if "gpus" in chosen.names:
        gpu_table(chosen, devices, lenet)
    if "resnets" in chosen.names:
        resnets_table(chosen, devices)


if __name__ == "__main__":
    main()
