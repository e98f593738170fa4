"""The command line that the native benchmarks share."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    binary: str
    names: list[str]
    rounds: int
    threads: int
    baseline: str | None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def parse(
    description: str | None, names: Sequence[str], rounds: int, takes_baseline: bool = False, slow: Sequence[str] = ()
) -> Options:
    """The `slow` benchmarks run only if they are named."""
    usual, names = list(names), [*names, *slow]
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", metavar="BINARY", help="a release build of digit-derby")
    parser.add_argument("names", metavar="NAME", nargs="*", default=[], help=f"only these, of: {', '.join(names)}")
    parser.add_argument("--rounds", type=_count, default=rounds, help="default: %(default)s")
    parser.add_argument("--threads", type=_count, default=2, help="default: %(default)s, which the targets are for")
    parser.set_defaults(baseline=None)
    if takes_baseline:
        parser.add_argument("--baseline", metavar="BINARY", help="compare with this other build, not with PyTorch")
    args = parser.parse_intermixed_args()
    for name in args.names:
        if name not in names:
            parser.error(f"there is no benchmark {name!r}; use {', '.join(names)}")
    return Options(args.binary, args.names or usual, args.rounds, args.threads, args.baseline)
