"""Markdown tables, printed a row at a time."""

import statistics
from collections.abc import Iterable

MEGABYTE = 1e6


def heading(caption: str, *columns: str) -> None:
    print(f"\n{caption}\n")
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def spread(values: Iterable[float], style: str = ",.0f", unit: str = "") -> str:
    """The median, and the range where there is more than one value."""
    ordered = sorted(values)
    median = f"{statistics.median(ordered):{style}}{unit}"
    return f"{median} ({ordered[0]:{style}} to {ordered[-1]:{style}})" if len(ordered) > 1 else median


def speeds(values: Iterable[float]) -> str:
    """Images a second, with decimals where there are few."""
    ordered = sorted(values)
    return spread(ordered, ".2f" if ordered[-1] < 100 else ",.0f")


def medians(rounds: int) -> str:
    return f"Median training images/s (and range) of {counted(rounds, 'round')}"


def megabytes(count: float) -> str:
    return f"{count / MEGABYTE:,.0f} MB"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'missed'}"
