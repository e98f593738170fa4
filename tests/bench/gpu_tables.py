"""The lanes of each hardware GPU against a tuned PyTorch loop of the same precision on the same card."""

import os
import re
import sys
from collections.abc import Callable
from functools import partial

import runs
import tables
import workloads
from flops import training_flops
from options import Options
from peers import PyTorch
from runs import Run
from workloads import Json

# Each preset's images, which take a fast card a second or so, and the ratio for `cuda:N@bf16` to reach.
PRESETS = {"lenet": (60_000, 3), "resnet50": (1_600, 1)}
PRECISIONS = {"float32": "", "tf32": "@tf32", "bf16": "@bf16"}
LOOP = "Tuned PyTorch loop"


def rows(chosen: Options, name: str, lanes: list[str], card: str | None, precision: str) -> None:
    images, target = PRESETS[name]
    preset = workloads.preset(name)
    spec = workloads.for_timing(preset, chosen.steps * preset["batch_size"] if chosen.steps else images)
    contenders: dict[str, Callable[[], Run]] = {
        f"`{lane}`": partial(runs.derby, chosen.binary, spec, lane, chosen.threads, may_refuse=True) for lane in lanes
    }
    settings = ""
    if card:
        python = os.environ.get("DERBY_PYTHON", sys.executable)
        peer = PyTorch(spec, chosen.threads, device=card, precision=precision, python=python)
        if "problem" in peer.trial:
            tables.row(f"`{name}`", precision, LOOP, peer.trial["problem"], "", "", "", "")
        else:
            contenders[LOOP] = peer.eager
            settings = ", ".join(["", peer.trial["build"], *peer.settings])
    results = runs.in_turn(contenders, chosen.rounds)
    for contender, own in results.items():
        cells = [f"`{name}`", precision, contender + (settings if contender == LOOP else "")]
        if problem := runs.problem(own):
            tables.row(*cells, problem, "", "", "", "")
            continue
        ratio = runs.speed(own) / runs.speed(results[LOOP]) if LOOP in results and contender != LOOP else None
        tables.row(
            *cells,
            tables.speeds(run.speed for run in own),
            f"{ratio:.2f}×" if ratio else "",
            tables.verdict(f"{target}×", ratio >= target) if ratio and precision == "bf16" else "",
            f"{runs.speed(own) * training_flops(spec) / 1e9:,.1f}",
            tables.megabytes(runs.peak_bytes(own)),
        )


def print_all(chosen: Options, devices: list[Json]) -> None:
    by_hardware: dict[str, list[Json]] = {}
    for device in devices:
        if re.fullmatch(r"(gpu|cuda):\d+", device["id"]) and not device["software"]:
            by_hardware.setdefault(device.get("hardware") or device["id"], []).append(device)
    if not by_hardware:
        print("\nThis machine has no hardware GPU, so there is no table for `gpu:N` and `cuda:N`.")
    for own in by_hardware.values():
        lanes = [device["id"] for device in own]
        card = next((lane for lane in lanes if lane.startswith("cuda:")), None)
        tables.heading(
            f"{tables.medians(chosen.rounds)} on {own[0]['name']}. GFLOP/s credits each with a direct convolution's work.",
            *(
                "Spec",
                "Precision",
                "Contender",
                "Images/s",
                "Against the loop",
                "Target",
                "GFLOP/s",
                "Peak host memory",
            ),
        )
        for name in PRESETS:
            for precision, suffix in PRECISIONS.items():
                if not suffix:
                    rows(chosen, name, lanes, card, precision)
                elif card:
                    rows(chosen, name, [card + suffix], card, precision)
