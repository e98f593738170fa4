"""Specs from presets, files and dictionaries, with changes."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import DerbyError

SpecSource = str | os.PathLike[str] | Mapping[str, Any]

# The build copies them here from the checkout's assets.
PRESETS = Path(__file__).with_name("presets")

# Far more than an agent takes, so that a data set given by mistake is not read whole.
MOST_BYTES = 4 << 20


def load_spec(source: SpecSource, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns a copy of a spec, given as a preset's name, a JSON file's path, or a mapping.

    `changes` has new values by path, such as `{"optimizer.lr": 0.1, "layers.0.channels": 16}`. `None` removes a field.
    """
    spec = plain(source) if isinstance(source, Mapping) else read(source)
    if not isinstance(spec, dict):
        raise DerbyError("A spec is a JSON object, with `layers` and other fields.")
    for path, value in (changes or {}).items():
        change(spec, path, plain(value))
    return spec


def read(source: str | os.PathLike[str]) -> Any:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.json"))}
    path = Path(source).expanduser()
    if isinstance(source, str) and source in presets and not path.is_file():
        path = presets[source]
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        cure = f"Give a dictionary, a JSON file, or a preset: {', '.join(presets)}"
        raise DerbyError(f"Cannot read {str(path)[:200]!r}: {error.strerror}. {cure}.") from None
    if len(data) > MOST_BYTES:
        raise DerbyError(f"{path} is too large to be a spec. Give a spec's JSON file.")
    try:
        return plain(json.loads(data))
    except (ValueError, RecursionError) as error:
        raise DerbyError(f"{path} is not JSON: {error}.") from None


def plain(value: Any) -> Any:
    """Returns a deep copy that has only JSON's types, so that NumPy's numbers and arrays can stand in a spec."""

    def convert(other: Any) -> Any:
        if isinstance(other, Mapping):
            return dict(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise TypeError(f"a {type(other).__name__} is no JSON")

    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise DerbyError(f"A spec holds only text, finite numbers, lists and dictionaries: {error}.") from None


def change(spec: dict[str, Any], path: str, value: Any) -> None:
    *parents, last = path.replace("]", "").replace("[", ".").split(".")
    holder: Any = spec
    try:
        for part in parents:
            if isinstance(holder, dict) and holder.get(part) is None:
                holder[part] = {}
            holder = holder[int(part) if isinstance(holder, list) else part]
        key = int(last) if isinstance(holder, list) else last
        if value is not None:
            holder[key] = value
        elif not isinstance(holder, dict) or key in holder:
            del holder[key]
    except (ValueError, LookupError, TypeError):
        cure = "Use fields' names, and for a list a number from 0, as in layers.0.channels"
        raise DerbyError(f"The spec has no place {path!r}. {cure}.") from None
