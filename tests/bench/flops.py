"""The arithmetic in one image's training step, counted in the same way for every contender.

usage: flops.py SPEC_JSON

Each weight of a convolution or a linear layer costs a multiplication and an addition wherever it is applied: once
forward, once for its own gradient, and once for the input's gradient, which the first layer with parameters does not
need. Nothing else counts. An engine that skips zeros, as behind a max pool, is still credited with the whole.
"""

import json
import sys
from typing import Any, NamedTuple

Json = dict[str, Any]


class Value(NamedTuple):
    channels: int
    rows: int
    columns: int
    needs_gradient: bool = False

    def slid(self, layer: Json, size: int, usual_stride: int) -> "Value":
        reach, stride = 2 * layer.get("padding", 0) - size, layer.get("stride", usual_stride)
        return self._replace(rows=(self.rows + reach) // stride + 1, columns=(self.columns + reach) // stride + 1)


def through(layers: list[Json], value: Value) -> tuple[int, Value]:
    """The layers' arithmetic, and their output."""
    total = 0
    for layer in layers:
        for_each_output = (3 if value.needs_gradient else 2) * 2 * value.channels
        match layer["type"]:
            case "conv2d":
                value = value.slid(layer, layer["kernel"], 1)._replace(channels=layer["channels"], needs_gradient=True)
                total += for_each_output * layer["kernel"] ** 2 * value.channels * value.rows * value.columns
            case "linear":
                value = Value(layer["units"], 1, 1, True)
                total += for_each_output * value.channels
            case "batch_norm":
                value = value._replace(needs_gradient=True)
            case "max_pool" | "avg_pool":
                value = value.slid(layer, layer["size"], layer["size"])
            case "global_avg_pool":
                value = value._replace(rows=1, columns=1)
            case "flatten":
                value = Value(value.channels * value.rows * value.columns, 1, 1, value.needs_gradient)
            case "residual":
                shortcut_total, shortcut = through(layer.get("shortcut", []), value)
                branch_total, value = through(layer["layers"], value)
                total += branch_total + shortcut_total
                value = value._replace(needs_gradient=value.needs_gradient or shortcut.needs_gradient)
    return total, value


def training_flops(spec: Json) -> int:
    channels, rows, columns = spec.get("data", {}).get("synthetic", {}).get("shape", (1, 28, 28))
    crop = spec.get("augment", {}).get("crop")
    return through(spec["layers"], Value(channels, crop or rows, crop or columns))[0]


if __name__ == "__main__":
    print(training_flops(json.loads(sys.argv[1])))
