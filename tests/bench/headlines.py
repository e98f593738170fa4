"""Whole runs on the CPU engine: `lenet` as it is and for 50 epochs, and `sprint` to its target accuracy."""

import statistics
from functools import partial

import options
import runs
import tables
import workloads
from flops import training_flops
from options import Options
from runs import Run
from workloads import Json

LONG_EPOCHS = 50
# NCI's published whole-process time for 50 epochs on eight GPUs.
LONG_TARGET_SECONDS = 95
PEAK_TARGET_BYTES = 150 * tables.MEGABYTE
# Memory is flat when it grows by less than this fraction.
FLAT_GROWTH = 0.02

SPRINT_SEEDS = range(5)
SPRINT_TARGET_SECONDS = 6
SPRINT_TARGET_SEEDS = 4


def seconds(values: list[float]) -> str:
    return tables.spread(values, ".2f", " s")


def shared_cells(spec: Json, results: list[Run]) -> list[str]:
    """Accuracy, images/s and GFLOP/s."""
    speeds = [run.speed for run in results]
    gigaflops = statistics.median(speeds) * training_flops(spec) / 1e9
    return [f"{statistics.median(run.accuracy for run in results):.2%}", tables.spread(speeds), f"{gigaflops:,.1f}"]


def caption(chosen: Options, subject: str) -> str:
    threads, rounds = tables.counted(chosen.threads, "thread"), tables.counted(chosen.rounds, "round")
    return f"{subject} on `cpu` with {threads}: the median (and range) of {rounds}."


def resident_by_epoch(run: Run, epochs: int) -> tuple[int, int] | None:
    """The largest resident size that was seen in the second epoch, when all has run once, and in the last."""
    epoch_steps = next(event["total_steps"] for event in run.events if event["type"] == "started") // epochs
    largest: dict[int, int] = {}
    for event, resident in zip(run.events, run.resident, strict=True):
        if event["type"] == "progress" and resident:
            epoch = event["first_step"] // epoch_steps
            largest[epoch] = max(resident, largest.get(epoch, 0))
    return (largest[1], largest[epochs - 1]) if {1, epochs - 1} <= largest.keys() else None


def growth_cell(results: list[Run], epochs: int) -> str:
    sizes = [pair for run in results if (pair := resident_by_epoch(run, epochs))]
    if not sizes:
        return "not measured"
    first, last = max(sizes, key=lambda pair: pair[1] / pair[0])
    shape = "flat" if last < first * (1 + FLAT_GROWTH) else "growing"
    return f"{first / tables.MEGABYTE:.1f} MB, {last / tables.MEGABYTE:.1f} MB: {shape}"


def lenet_table(chosen: Options) -> None:
    plain = workloads.preset("lenet")
    specs = {str(epochs): plain | {"epochs": epochs} for epochs in (plain["epochs"], LONG_EPOCHS)}
    contenders = {name: partial(runs.derby, chosen.binary, spec, "cpu", chosen.threads) for name, spec in specs.items()}
    tables.heading(
        caption(chosen, "`lenet`"),
        *("Epochs", "Whole process", "Target", "Accuracy", "Images/s", "GFLOP/s"),
        *("Peak memory", "Target", "Resident after the first epoch, and in the last"),
    )
    for name, results in runs.in_turn(contenders, chosen.rounds).items():
        epochs, times = specs[name]["epochs"], [run.process_seconds for run in results]
        in_time = tables.verdict(f"{LONG_TARGET_SECONDS} s", statistics.median(times) < LONG_TARGET_SECONDS)
        peak = max(run.peak_bytes for run in results)
        tables.row(
            name,
            seconds(times),
            in_time if epochs == LONG_EPOCHS else "",
            *shared_cells(specs[name], results),
            tables.megabytes(peak),
            tables.verdict(tables.megabytes(PEAK_TARGET_BYTES), peak <= PEAK_TARGET_BYTES),
            growth_cell(results, epochs),
        )


def sprint_table(chosen: Options) -> None:
    try:
        spec = workloads.preset("sprint")
    except FileNotFoundError:
        print("\nThere is no preset `sprint`, so its table is left out.")
        return
    goal = f"{spec['target_accuracy']:.1%}"
    contenders = {
        str(seed): partial(runs.derby, chosen.binary, spec | {"seed": seed}, "cpu", chosen.threads)
        for seed in SPRINT_SEEDS
    }
    tables.heading(
        f"{caption(chosen, '`sprint`')} The time to {goal} is training plus evaluation.",
        *("Seed", f"Time to {goal}", "Whole process", "Final accuracy", "Images/s", "GFLOP/s", "Peak memory"),
    )
    reached: list[float] = []
    for seed, results in runs.in_turn(contenders, chosen.rounds).items():
        times = [run.events[-1]["target_seconds"] for run in results if "target_seconds" in run.events[-1]]
        always = len(times) == len(results)
        if always:
            reached.append(statistics.median(times))
        tables.row(
            seed,
            seconds(times) if always else "not reached",
            seconds([run.process_seconds for run in results]),
            *shared_cells(spec, results),
            tables.megabytes(max(run.peak_bytes for run in results)),
        )
    in_time = sum(time <= SPRINT_TARGET_SECONDS for time in reached)
    target = tables.verdict(f"Target, {SPRINT_TARGET_SEEDS} in time", in_time >= SPRINT_TARGET_SEEDS)
    print(
        f"\n{len(reached)} of {len(SPRINT_SEEDS)} seeds reached {goal}, "
        f"and {in_time} within {SPRINT_TARGET_SECONDS} s. {target}."
    )


def main() -> None:
    parts = {"lenet": lenet_table, "sprint": sprint_table}
    chosen = options.parse(__doc__, list(parts), rounds=1)
    for name in chosen.names:
        parts[name](chosen)


if __name__ == "__main__":
    main()
