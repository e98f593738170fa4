"""Seeded random specs of version 2, within the same bounds as `random_specs`."""

import math
import random

from random_specs import random_elementwise, random_flat_layers, random_optimizer
from reference import Json

# Channels, rows and columns.
Shape = tuple[int, int, int]


def random_residual_spec(seed: int) -> Json:
    rng = random.Random(f"version 2, seed {seed}")
    # An engine may have other kernels for wide layers.
    is_wide = seed % 4 == 3
    channels, rows, columns = rng.randint(1, 4), rng.randint(5, 12 if is_wide else 20), rng.randint(5, 14)
    pad = rng.choice([0, 0, 1, 3])
    crop = rng.choice([0, rng.randint(4, min(rows, columns) + 2 * pad)])
    augment = {"pad": pad, "flip": rng.random() < 0.5} | ({"crop": crop} if crop else {})
    classes = rng.choice([2, 7, 10, 10, rng.randint(257, 400)])
    net = RandomNet(rng, is_wide)
    image_layers = net.image_layers((channels, crop or rows, crop or columns))
    flat_layers = net.flat_layers(classes)
    flat_norm = any(layer["type"] == "batch_norm" for layer in flat_layers)
    smallest = 8 if flat_norm or net.has_norm else 1
    batch_size, epochs = rng.randint(smallest, 20), rng.randint(1, 2)
    # ReLUs and pools in a wide net have so many values that one is soon within rounding of a tie.
    epoch_steps = math.ceil((rng.randint(3, 5) if is_wide else rng.randint(6, 12)) / epochs)
    train = (epoch_steps - 1) * batch_size + rng.randint(smallest, batch_size)
    optimizer = random_optimizer(rng, allow_adam=not flat_norm)
    decays: list[Json] = [{"type": kind} for kind in ("constant", "cosine", "linear")]
    decays += [{"type": "step", "every": 1, "gamma": 0.5}, {"type": "milestones", "epochs": [1], "gamma": 0.7}]
    return {
        "seed": rng.getrandbits(32),
        "data": {
            "synthetic": {
                "shape": [channels, rows, columns],
                "classes": classes,
                "train": train,
                "test": rng.randint(1, 40),
            },
            "mean": rng.choice([0, 0.5, [rng.uniform(0.3, 0.6) for _ in range(channels)]]),
            "std": rng.choice([1, [rng.uniform(0.3, 0.6) for _ in range(channels)]]),
        },
        "augment": augment,
        "layers": [*image_layers, {"type": "flatten"}, *flat_layers],
        "label_smoothing": rng.choice([0, 0.1, 0.5]),
        "optimizer": optimizer,
        "schedule": rng.choice(decays) | {"warmup_steps": rng.randint(0, 2)},
        "rate_changes": rng.choice([[], [{"step": 2, "lr": optimizer["lr"] / 2}]]),
        "batch_size": batch_size,
        "epochs": epochs,
    }


class RandomNet:
    def __init__(self, rng: random.Random, is_wide: bool) -> None:
        self.rng, self.is_wide = rng, is_wide
        self.has_norm = False

    def image_layers(self, shape: Shape) -> list[Json]:
        rng = self.rng
        kinds = rng.choices(["conv2d", "pool", "residual", "other"], [2, 2, 3, 2], k=rng.randint(1, 4))
        layers: list[Json] = []
        for kind in ["conv2d", "conv2d", *kinds[:2]] if self.is_wide else kinds:
            if kind == "other":
                layers.append(self.elementwise(shape))
                continue
            layer, shape = {"conv2d": self.convolution, "pool": self.pool, "residual": self.residual}[kind](shape)
            layers.append(layer)
            layers += [self.elementwise(shape) for _ in range(rng.choice([0, 0, 1, 2]))]
        return layers + rng.choice([[], [], [{"type": "global_avg_pool"}]])

    def flat_layers(self, classes: int) -> list[Json]:
        rng, units = self.rng, self.rng.randint(1, 40)
        linear: Json = {"type": "linear", "units": units}
        block: Json = {"type": "residual", "layers": [random_elementwise(rng), linear]}
        layers = [*rng.choice([[], [], [linear, block]]), *random_flat_layers(rng, classes)]
        return [layer | {"bias": rng.random() < 0.6} if layer["type"] == "linear" else layer for layer in layers]

    def elementwise(self, shape: Shape) -> Json:
        # On a single pixel, batch norm is the flat kind, which has bounds of its own.
        layer = random_elementwise(self.rng, "relu", "dropout2d", *["batch_norm"] * 3 * (shape[1] * shape[2] > 1))
        self.has_norm |= layer["type"] == "batch_norm"
        return layer

    def width(self) -> int:
        return self.rng.randint(32, 100) if self.is_wide else self.rng.randint(1, 11)

    def convolution(self, shape: Shape) -> tuple[Json, Shape]:
        padding = self.rng.choice([0, 1, 1, 3])
        kernel = min(self.rng.choice([1, 2, 3, 3, 5, 7]), min(shape[1:]) + 2 * padding)
        return self.convolved(shape, self.width(), kernel, self.rng.choice([1, 1, 2, 3]), padding)

    def convolved(self, shape: Shape, channels: int, kernel: int, stride: int, padding: int) -> tuple[Json, Shape]:
        layer = {"type": "conv2d", "channels": channels, "kernel": kernel, "stride": stride, "padding": padding}
        return layer | {"bias": self.rng.random() < 0.5}, slid(channels, shape, kernel, stride, padding)

    def pool(self, shape: Shape) -> tuple[Json, Shape]:
        size, stride = self.rng.randint(1, min(3, *shape[1:])), self.rng.choice([1, 2, 2, 3])
        padding = self.rng.choice([0, size // 2, size // 2])
        layer = {"type": self.rng.choice(["max_pool", "avg_pool"]), "size": size, "stride": stride, "padding": padding}
        return layer, slid(shape[0], shape, size, stride, padding)

    def residual(self, shape: Shape, depth: int = 0) -> tuple[Json, Shape]:
        """Only the outermost block may change the shape, and it then has a convolution on its shortcut."""
        if depth > 0 or self.rng.random() < 0.5:
            shortcut = self.rng.choice([[], [], [self.elementwise(shape)]])
            return {"type": "residual", "layers": self.branch(shape, depth), "shortcut": shortcut}, shape
        channels, stride = self.width(), self.rng.choice([1, 2])
        first, output = self.convolved(shape, channels, 3, stride, 1)
        shortcut = [
            self.convolved(shape, channels, 1, stride, 0)[0],
            *self.rng.choice([[], [self.elementwise(output)]]),
        ]
        return {"type": "residual", "layers": [first, *self.branch(output, depth)], "shortcut": shortcut}, output

    def branch(self, shape: Shape, depth: int) -> list[Json]:
        """Layers that keep the shape. There may be none, so that a value is added to itself."""
        layers: list[Json] = []
        kinds = ["conv2d", "conv2d", "pool", "other", "other", *["residual"] * 2 * (depth < 2)]
        for kind in self.rng.choices(kinds, k=self.rng.choice([0, 1, 2, 2, 3, 3])):
            if kind == "conv2d":
                kernel = self.rng.choice([1, 3])
                layers.append(self.convolved(shape, shape[0], kernel, 1, kernel // 2)[0])
            elif kind == "pool":
                layers.append({"type": self.rng.choice(["max_pool", "avg_pool"]), "size": 3, "stride": 1, "padding": 1})
            else:
                layers.append(self.residual(shape, depth + 1)[0] if kind == "residual" else self.elementwise(shape))
        return layers


def slid(channels: int, shape: Shape, size: int, stride: int, padding: int) -> Shape:
    rows, columns = ((side + 2 * padding - size) // stride + 1 for side in shape[1:])
    return channels, rows, columns
