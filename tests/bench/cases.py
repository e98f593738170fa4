"""What `engines.py` trains, for how long, and the ratios to reach."""

from typing import NamedTuple

import workloads
from workloads import Json

# The images that take PyTorch a few seconds, and the ratio to reach.
PRESETS = {"lenet": (60_000, 9), "wide-batch-cnn": (12_000, 1), "gaudi-mlp": (60_000, 1), "pytorch-cnn": (1_280, 1)}
VARIED_TARGET = 1
# The steps, and the ratio to reach.
LARGE = {
    "cifar-sprint": (30, 1.4),
    "cifar": (8, 1.4),
    "wide-resnet": (4, 1.4),
    "resnet18": (3, 1.4),
    "resnet50": (3, 1.6),
}


class Case(NamedTuple):
    name: str
    spec: Json
    target: float

    @property
    def is_large(self) -> bool:
        return self.name in LARGE

    def for_steps(self, steps: int | None) -> "Case":
        """With that many steps if given, or as many as the data allows."""
        return self._replace(spec=workloads.for_timing(self.spec, steps * self.spec["batch_size"])) if steps else self


def small() -> list[Case]:
    presets = [
        Case(name, workloads.for_timing(workloads.preset(name), images), target)
        for name, (images, target) in PRESETS.items()
    ]
    varied = workloads.varied_specs().items()
    return presets + [Case(name, workloads.for_timing(spec), VARIED_TARGET) for name, spec in varied]


def large() -> list[Case]:
    return [Case(name, workloads.large_spec(name), target).for_steps(steps) for name, (steps, target) in LARGE.items()]
