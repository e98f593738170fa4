"""The arithmetic in one image's training step, counted in the same way for every contender.

usage: flops.py SPEC_JSON

Each weight of a convolution or a linear layer costs a multiplication and an addition wherever it is applied: once
forward, once for its own gradient, and once for the input's gradient, which the first layer with parameters does not
need. Nothing else counts. An engine that skips zeros, as behind a max pool, is still credited with the whole.
"""

import json
import sys
from typing import Any

IMAGE_SIDE = 28


def training_flops(spec: dict[str, Any]) -> int:
    channels, side = 1, IMAGE_SIDE
    total, passes = 0, 2
    for layer in spec["layers"]:
        match layer["type"]:
            case "conv2d":
                side = (side + 2 * layer.get("padding", 0) - layer["kernel"]) // layer.get("stride", 1) + 1
                total += passes * 2 * channels * layer["kernel"] ** 2 * layer["channels"] * side**2
                channels, passes = layer["channels"], 3
            case "linear":
                total += passes * 2 * channels * layer["units"]
                channels, passes = layer["units"], 3
            case "batch_norm":
                passes = 3
            case "max_pool" | "avg_pool":
                side = (side - layer["size"]) // layer.get("stride", layer["size"]) + 1
            case "flatten":
                channels, side = channels * side**2, 1
    return total


if __name__ == "__main__":
    print(training_flops(json.loads(sys.argv[1])))
