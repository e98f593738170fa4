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
    contenders: list[str]
    steps: int | None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def parse(
    description: str | None,
    names: Sequence[str],
    rounds: int,
    slow: Sequence[str] = (),
    contenders: Sequence[str] = (),
) -> Options:
    """The `slow` benchmarks run only if they are named. A benchmark that has `contenders` gets flags to compare them."""
    usual, names = list(names), [*names, *slow]
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", metavar="BINARY", help="a release build of digit-derby")
    parser.add_argument("names", metavar="NAME", nargs="*", default=[], help=f"only these, of: {', '.join(names)}")
    parser.add_argument("--rounds", type=_count, default=rounds, help="default: %(default)s")
    parser.add_argument("--threads", type=_count, default=2, help="default: %(default)s, which the targets are for")
    parser.set_defaults(baseline=None, contenders=list(contenders), steps=None)
    if contenders:
        parser.add_argument("--contenders", metavar="A,B", type=lambda text: text.split(","), help="default: all")
        parser.add_argument("--steps", type=_count, help="timed in each round; default: a few seconds' worth")
        parser.add_argument("--baseline", metavar="BINARY", help="compare with this other build, not with PyTorch")
    args = parser.parse_intermixed_args()
    for kind, given, known in (("benchmark", args.names, names), ("contender", args.contenders, contenders)):
        for name in given:
            if name not in known:
                parser.error(f"there is no {kind} {name!r}; use {', '.join(known)}")
    return Options(
        args.binary, args.names or usual, args.rounds, args.threads, args.baseline, args.contenders, args.steps
    )
