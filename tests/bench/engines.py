"""Training images a second: the native engines and PyTorch in turn, on the same specs and threads.

A NAME is a spec, `threads` for two threads against one, or `gpus` for the hardware GPUs. The large specs take minutes,
and run only if they are named; `resnets` names them all.

The contenders for a spec:
  cpu        the CPU engine
  peak       the processor's FMA peak, and the arithmetic that the CPU engine really does
  eager      a plain PyTorch loop
  compiled   that loop under torch.compile, whose code is kept in target/torch-compile or TORCHINDUCTOR_CACHE_DIR
  torch-cpu  the PyTorch engine
  tuned      the eager loop with torch-cpu's setting of the allocator
  team       torch-cpu:0+1, on nets without batch norm
  ddp        the tuned loop as two ranks of DistributedDataParallel, on the same nets

DERBY_PYTHON names the interpreter for torch-cpu and for all that runs on CUDA.
With --baseline, the same rows are measured on two builds of digit-derby, and a software GPU gets a row too.
"""

from functools import partial

import cases
import cpu_tables
import gpu_tables
import options
import runs
import tables
import workloads
from options import Options
from runs import Run
from workloads import Json

THREADS_TARGET = 1.7
# A software GPU would take minutes over all of MNIST.
SOFTWARE_GPU_IMAGES = 1_920


def speeds(results: list[Run]) -> str:
    return tables.speeds(run.speed for run in results)


def peak(results: list[Run]) -> str:
    return tables.megabytes(runs.peak_bytes(results))


def threads_table(chosen: Options, lenet: Json) -> None:
    contenders = {str(threads): partial(runs.derby, chosen.binary, lenet, "cpu", threads) for threads in (1, 2)}
    results = runs.in_turn(contenders, chosen.rounds)
    tables.heading(
        f"{tables.medians(chosen.rounds)}: `lenet` on `cpu`.", "Threads", "Images/s", "Ratio", "Target", "Peak memory"
    )
    ratio = runs.speed(results["2"]) / runs.speed(results["1"])
    comparison = f"{ratio:.2f}×", tables.verdict(f"{THREADS_TARGET}×", ratio >= THREADS_TARGET)
    for threads, own in results.items():
        tables.row(threads, speeds(own), *(("", "") if threads == "1" else comparison), peak(own))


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
    lanes = [device for device in devices if device["id"] in {"cpu", "torch-cpu"} & set(chosen.contenders)]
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
        f"{tables.medians(chosen.rounds)}; {hardware}. Each round gives one ratio, which is above 1 where this build is faster.",
        *("Spec", "Device", "Threads", "Baseline", "This build", "Ratio", "Peak memory (baseline / this build)"),
    )
    for row in rows:
        baseline_row(chosen, baseline, *row)


def main() -> None:
    small, large = cases.small(), cases.large()
    usual = [*(case.name for case in small), "threads", "gpus"]
    chosen = options.parse(__doc__, usual, rounds=3, slow=[*cases.LARGE, "resnets"], contenders=cpu_tables.CONTENDERS)
    named = {*chosen.names, *(cases.LARGE if "resnets" in chosen.names else ())}
    wanted = [case.for_steps(chosen.steps) for case in small + large if case.name in named]
    devices, lenet = runs.devices(chosen.binary), workloads.for_timing(workloads.preset("lenet"))
    if chosen.baseline:
        baseline_table(chosen, chosen.baseline, devices, {case.name: case.spec for case in wanted}, lenet)
        return
    if wanted:
        cpu_tables.print_all(chosen, devices, wanted)
    if "threads" in named:
        threads_table(chosen, lenet)
    if "gpus" in named:
        gpu_tables.print_all(chosen, devices)


if __name__ == "__main__":
    main()
