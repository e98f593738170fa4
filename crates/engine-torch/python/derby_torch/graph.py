"""The graph that the binary lowers a spec to. `crates/graph` defines it."""

from __future__ import annotations

import math

from .channel import Json


def dimensions(value: Json) -> list[int]:
    """Returns the shape that one sample has in a value of the graph."""
    return sides(value["shape"])


def sides(shape: Json) -> list[int]:
    return [shape["channels"]] if shape["is_flat"] else [shape["channels"], shape["rows"], shape["columns"]]


def drops(operation: Json) -> bool:
    """Says whether an operation needs a dropout mask in training."""
    return bool(operation["type"] == "dropout" and operation["p"] > 0)


def convolution_work(graph: Json) -> int:
    """Counts the multiply-adds of one sample's forward pass through the convolutions."""
    convolutions = [operation for operation in graph["operations"] if operation["type"] == "conv2d"]
    return sum(
        math.prod(dimensions(each["output"])) * dimensions(each["inputs"][0])[0] * each["size"] ** 2
        for each in convolutions
    )
