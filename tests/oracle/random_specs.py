"""Seeded random specs, within the bounds inside which correct engines do not drift (docs/spec.md, "Conformance")."""

import math
import random

from reference import Json


def random_spec(seed: int) -> Json:
    rng = random.Random(seed)
    image_layers, flat_layers = random_image_layers(rng), random_flat_layers(rng)
    flat_norm = any(layer["type"] == "batch_norm" for layer in flat_layers)
    any_norm = flat_norm or any(layer["type"] == "batch_norm" for layer in image_layers)
    smallest = 8 if any_norm else 1
    batch_size, epochs = rng.randint(smallest, 32), rng.randint(1, 3)
    epoch_steps = rng.randint(math.ceil(10 / epochs), 20 // epochs)
    return {
        "seed": rng.getrandbits(32),
        "data": {
            "train_limit": (epoch_steps - 1) * batch_size + rng.randint(smallest, batch_size),
            "test_limit": rng.randint(1, 70),
            **rng.choice([{}, {"mean": 0, "std": 1}]),
        },
        "layers": [*image_layers, {"type": "flatten"}, *flat_layers],
        "optimizer": random_optimizer(rng, allow_adam=not flat_norm),
        "schedule": rng.choice(
            [
                {"type": "constant"},
                {"type": "step", "every": rng.randint(1, 2), "gamma": 0.5},
                {"type": "milestones", "epochs": rng.sample(range(4), 2), "gamma": 0.7},
                {"type": "cosine", "warmup_steps": rng.randint(0, 6)},
            ]
        ),
        "batch_size": batch_size,
        "epochs": epochs,
        **rng.choice([{}, {"eval_every": rng.randint(3, 9)}]),
    }


def random_elementwise(rng: random.Random, *extra_kinds: str) -> Json:
    kind = rng.choice(["relu", "tanh", "sigmoid", "gelu", "dropout", *extra_kinds])
    return {"type": kind, "p": rng.choice([0, 0.1, 0.5])} if kind.startswith("dropout") else {"type": kind}


def random_image_layers(rng: random.Random) -> list[Json]:
    layers: list[Json] = []
    side = 28
    for _ in range(rng.randint(0, 7)):
        kind = rng.choice(["conv2d", "conv2d", "max_pool", "avg_pool", "other", "other", "other"])
        stride = rng.choice([1, 1, 2, 3])
        if kind == "conv2d":
            padding = rng.choice([0, 0, 1, 3])
            kernel = rng.randint(1, min(6, side + 2 * padding))
            channels = rng.randint(1, 11)
            layers.append({"type": kind, "channels": channels, "kernel": kernel, "stride": stride, "padding": padding})
            side = (side + 2 * padding - kernel) // stride + 1
        elif kind == "other":
            # On a single pixel, batch norm is the flat kind, which has bounds of its own.
            layers.append(random_elementwise(rng, "dropout2d", *["batch_norm"] * 2 * (side > 1)))
        else:
            size = rng.randint(1, min(3, side))
            layers.append({"type": kind, "size": size, **rng.choice([{}, {"stride": stride}])})
            side = (side - size) // layers[-1].get("stride", size) + 1
    return layers


def random_pooled_layers(seed: int) -> list[Json]:
    """Two convolutions with max pools, which the CPU engine fuses. They are wide enough for its sparse way back."""
    rng = random.Random(seed)
    layers: list[Json] = []
    for kernel, stride in [(rng.randint(4, 7), rng.choice([1, 1, 2])), (rng.randint(1, 3), rng.choice([1, 1, 2]))]:
        channels = rng.choice([7, 8, 16, 21])
        layers.append({"type": "conv2d", "channels": channels, "kernel": kernel, "stride": stride, "padding": 2})
        layers += rng.choice([[], [{"type": "relu"}], [{"type": "tanh"}, {"type": "dropout2d", "p": 0.3}]])
        layers.append({"type": "max_pool", "size": rng.randint(2, 3), "stride": rng.choice([2, 2, 3])})
    return [*layers, {"type": "flatten"}, {"type": "linear", "units": 10}]


def random_flat_layers(rng: random.Random, classes: int = 10) -> list[Json]:
    layers = [random_elementwise(rng) for _ in range(rng.randint(0, 1))]
    for units in [*(rng.randint(1, 70) for _ in range(rng.randint(0, 2))), classes]:
        layers.append({"type": "linear", "units": units})
        layers += [random_elementwise(rng, "batch_norm") for _ in range(rng.choice([0, 0, 1, 2]))]
    return layers


def random_optimizer(rng: random.Random, allow_adam: bool) -> Json:
    kind = rng.choice(["sgd", "adadelta", *["adam", "adamw"] * allow_adam])
    optimizer: Json = {"type": kind, **rng.choice([{}, {"weight_decay": 0.05}])}
    if kind == "sgd":
        momentum = rng.choice([0, 0.5, 0.9])
        return optimizer | {"lr": rng.uniform(0.002, 0.01), "momentum": momentum, "nesterov": momentum > rng.random()}
    if kind == "adadelta":
        return optimizer | {"lr": rng.uniform(0.05, 0.3), "rho": rng.choice([0.5, 0.9])}
    return optimizer | {"lr": rng.uniform(2e-4, 1e-3), "eps": 1e-4, "betas": rng.choice([[0.9, 0.999], [0.5, 0.9]])}
