"""The engines for a CPU against PyTorch. Each spec is measured once, for all three tables."""

import sys
from collections.abc import Callable
from functools import partial

import runs
import tables
import workloads
from cases import Case
from options import Options
from peers import PyTorch
from runs import Run
from workloads import Json

Results = dict[str, list[Run]]

CONTENDERS = ("cpu", "peak", "eager", "compiled", "torch-cpu", "tuned", "team", "ddp")
PEERS = {"eager": "eager", "compiled": "`torch.compile`"}
TEAM = "torch-cpu:0+1"
RANKS = 2
# A trial would take minutes, and these win it.
LARGE_SETTINGS = ("channels_last", "fused")
LARGE_MEMORY_TARGET = 2 / 3
OVERHEAD_TARGET = 0.95


def measure(chosen: Options, case: Case, peer: PyTorch) -> Results:
    lane = partial(runs.derby, chosen.binary, case.spec, threads=chosen.threads)
    contenders: dict[str, Callable[[], Run]] = {
        "cpu": partial(lane, "cpu"),
        "peak": partial(runs.arithmetic, chosen.binary, case.spec, chosen.threads),
        "eager": peer.eager,
        "compiled": peer.compiled,
        "torch-cpu": partial(lane, "torch-cpu"),
        "tuned": peer.tuned,
    }
    # A team's batch norm is global and that of DistributedDataParallel is not, so the two would do different work.
    if not workloads.has_batch_norm(case.spec["layers"]) and min(case.spec["batch_size"], chosen.threads) >= RANKS:
        contenders |= {"team": partial(lane, TEAM), "ddp": partial(peer.data_parallel, RANKS)}
    return runs.in_turn({name: run for name, run in contenders.items() if name in chosen.contenders}, chosen.rounds)


def speed_cell(results: Results, name: str) -> str:
    if name not in results:
        return ""
    return "failed" if runs.problem(results[name]) else tables.speeds(run.speed for run in results[name])


def memory_cell(results: Results, *names: str) -> str:
    ran = [results.get(name) for name in names]
    return " / ".join(tables.megabytes(runs.peak_bytes(own)) if own and not runs.problem(own) else "–" for own in ran)


def ratio_cells(case: Case, results: Results) -> list[str]:
    """Our speed against the faster peer's, and our memory against the smaller one's."""
    peers = {name: results[name] for name in PEERS if name in results and not runs.problem(results[name])}
    if not peers or "cpu" not in results:
        return [""] * 4
    fastest = max(peers, key=lambda name: runs.speed(peers[name]))
    ratio = runs.speed(results["cpu"]) / runs.speed(peers[fastest])
    memory = runs.peak_bytes(results["cpu"]) / min(map(runs.peak_bytes, peers.values()))
    return [
        f"{ratio:.2f}× {PEERS[fastest]}",
        tables.verdict(f"{case.target}×", ratio >= case.target),
        f"{memory:.2f}×",
        tables.verdict(f"{LARGE_MEMORY_TARGET:.2f}×", memory <= LARGE_MEMORY_TARGET) if case.is_large else "",
    ]


def arithmetic_cells(results: Results) -> list[str]:
    """The arithmetic that `cpu` really does in a second, the processor's peak, and the first's share of the second."""
    if "peak" not in results or "cpu" not in results:
        return [""] * 3
    reports = [run.events[-1] for run in results["peak"]]
    done = runs.speed(results["cpu"]) * reports[0]["flop_per_image"] / 1e9
    # Noise only ever lowers a peak.
    peak = max(report["peak_gflops"] for report in reports)
    share = f"{done / peak:.0%}" if done <= peak else "none: the peak was disturbed, or the count is wrong"
    return [f"{done:,.1f}", f"{peak:,.1f}", share]


def engine_table(chosen: Options, cpu: Json, cases: list[Case]) -> list[tuple[Case, Results]]:
    tables.heading(
        f"{tables.medians(chosen.rounds)} on {tables.counted(chosen.threads, 'thread')} of {cpu['name']} "
        f"({cpu['detail'].partition(',')[0]}). Each ratio is to the better of the two peers. GFLOP/s is the arithmetic "
        "that `cpu` really does, and the peak is that of the same threads' fused multiply-adds.",
        *("Spec", "Batch", "`cpu`", "Eager PyTorch", "`torch.compile`", "Speed ratio", "Target"),
        *("Memory ratio", "Target", "Peak memory (`cpu` / eager / compiled)", "GFLOP/s", "Peak", "Share"),
        "PyTorch's settings",
    )
    measured = []
    for case in cases:
        peer = PyTorch(case.spec, chosen.threads, LARGE_SETTINGS if case.is_large else None)
        results = measure(chosen, case, peer)
        measured.append((case, results))
        tables.row(
            *(f"`{case.name}`", f"{case.spec['batch_size']:,}"),
            *(speed_cell(results, name) for name in ("cpu", *PEERS)),
            *ratio_cells(case, results),
            memory_cell(results, "cpu", *PEERS),
            *arithmetic_cells(results),
            ", ".join(peer.settings) if results.keys() & {*PEERS, "tuned", "ddp"} else "",
        )
    return measured


def overhead_table(caption: str, measured: list[tuple[Case, Results]], ours: str, theirs: str, *titles: str) -> None:
    rows = [(case, results) for case, results in measured if results.keys() & {ours, theirs}]
    if rows:
        tables.heading(caption, "Spec", *titles, "Ratio", "Target", "Peak memory", "`cpu` against the second")
    for case, results in rows:
        ratios = {
            name: runs.speed(results[name]) / runs.speed(results[theirs])
            for name in (ours, "cpu")
            if {name, theirs} <= results.keys()
        }
        tables.row(
            *(f"`{case.name}`", speed_cell(results, ours), speed_cell(results, theirs)),
            f"{ratios[ours]:.2f}×" if ours in ratios else "",
            tables.verdict(f"{OVERHEAD_TARGET}×", ratios[ours] >= OVERHEAD_TARGET) if ours in ratios else "",
            memory_cell(results, ours, theirs),
            f"{ratios['cpu']:.2f}×" if "cpu" in ratios else "",
        )


def print_all(chosen: Options, devices: list[Json], cases: list[Case]) -> None:
    by_id = {device["id"]: device for device in devices}
    if "torch-cpu" not in by_id and {"torch-cpu", "team"} & set(chosen.contenders):
        sys.exit("The binary finds no PyTorch. Set DERBY_PYTHON, or leave torch-cpu and team out of --contenders.")
    measured = engine_table(chosen, by_id["cpu"], cases)
    runs_of_all = [(case, name, own) for case, results in measured for name, own in results.items()]
    for build in sorted({own[0].events[-1].get("build", "") for _, _, own in runs_of_all} - {""}):
        print(f"\nThe peers run on {build}.")
    for case, name, own in runs_of_all:
        if problem := runs.problem(own):
            print(f"\n{PEERS[name]} failed on `{case.name}`, and is left out of its ratios: {problem}")
    medians = tables.medians(chosen.rounds)
    overhead_table(
        f"{medians}: `torch-cpu` against the eager loop, with the allocator tuned alike.",
        *(measured, "torch-cpu", "tuned", "`torch-cpu`", "Tuned loop"),
    )
    overhead_table(
        f"{medians}: {RANKS} ranks that split the batch and the threads. Peak memory is the largest process's.",
        *(measured, "team", "ddp", f"`{TEAM}`", "`DistributedDataParallel`"),
    )
