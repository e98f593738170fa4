"""The specs that the benchmarks train: the presets, and those in `specs/`."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PRESETS = Path(__file__).resolve().parents[2] / "assets" / "presets"
SPECS = Path(__file__).resolve().parent / "specs"


def preset(name: str) -> Json:
    spec: Json = json.loads((PRESETS / f"{name}.json").read_text())
    return spec


def varied_specs() -> dict[str, Json]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(SPECS.glob("*.json"))}


def large_spec(name: str) -> Json:
    """A preset, or a spec in `specs/large/`."""
    path = SPECS / "large" / f"{name}.json"
    return dict(json.loads(path.read_text())) if path.exists() else preset(name)


def has_batch_norm(layers: list[Json]) -> bool:
    return any(
        layer["type"] == "batch_norm" or has_batch_norm(layer.get("layers", []) + layer.get("shortcut", []))
        for layer in layers
    )


def for_timing(spec: Json, images: int | None = None) -> Json:
    """One epoch, of the first `images` if given. Evaluation is not timed, so there is next to none."""
    limits = {"test_limit": 1} | ({"train_limit": images} if images else {})
    return spec | {"epochs": 1, "data": spec.get("data", {}) | limits}
