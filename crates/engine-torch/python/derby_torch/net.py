"""A graph as a module of stock PyTorch layers, which is what vendors' compilers know."""

from __future__ import annotations

from collections import Counter

from torch import Tensor, nn

from . import bf16
from .adapter import Adapter
from .channel import Json
from .errors import Failure
from .graph import dimensions, drops
from .norm import ChannelsLastBatchNorm, SharedBatchNorm


class Add(nn.Module):
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right


# The operators that have no settings. Dropout's masks come from outside, so in evaluation it does nothing.
PLAIN: dict[str, type[nn.Module]] = {
    "add": Add,
    "flatten": nn.Flatten,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "dropout": nn.Identity,
}
# The operators whose output is a new tensor, which their own backward pass does not read.
SPARE_OUTPUT = ("conv2d", "linear", "batch_norm", "add")


class Net(nn.Module):
    def __init__(self, graph: Json, adapter: Adapter, shared: bool) -> None:
        super().__init__()
        operations = graph["operations"]
        self._is_bf16 = adapter.precision == "bf16"
        self.layers = nn.ModuleList(module_for(operation, adapter, shared) for operation in operations)
        self.wiring = [
            (drops(operation), [value["number"] for value in operation["inputs"]], ended)
            for operation, ended in zip(operations, graph["last_uses"])
        ]
        if adapter.works_in_place:
            readers = Counter(number for _, inputs, _ in self.wiring for number in inputs)
            spare = {each["output"]["number"] for each in operations if each["type"] in SPARE_OUTPUT}
            for layer, (_, (number, *_), _) in zip(self.layers, self.wiring):
                if isinstance(layer, nn.ReLU):
                    layer.inplace = number in spare and readers[number] == 1

    def forward(self, x: Tensor, *masks: Tensor) -> Tensor:
        """In training, takes a mask for each operation that `drops`."""
        values = {0: x}
        remaining = iter(masks)
        for output, (layer, (is_masked, inputs, ended)) in enumerate(zip(self.layers, self.wiring), 1):
            x = values[inputs[0]] * next(remaining) if is_masked and masks else layer(*[values[i] for i in inputs])
            values[output] = x
            for number in ended:
                del values[number]
        # The loss and the test scores are float32 in any precision.
        return x.float() if self._is_bf16 else x


def module_for(operation: Json, adapter: Adapter, shared: bool) -> nn.Module:
    kind = operation["type"]
    shape = dimensions(operation["inputs"][0])
    inputs = shape[0]
    outputs = dimensions(operation["output"])[0]
    if kind == "conv2d" and adapter.precision == "bf16":
        return bf16.Conv2d(inputs, outputs, *window(operation), bias=operation["bias"]).emulated(adapter.is_emulated)
    if kind == "linear" and adapter.precision == "bf16":
        return bf16.Linear(inputs, outputs, bias=operation["bias"]).emulated(adapter.is_emulated)
    if kind == "conv2d":
        return nn.Conv2d(inputs, outputs, *window(operation), bias=operation["bias"])
    if kind == "linear":
        return nn.Linear(inputs, outputs, bias=operation["bias"])
    if kind == "max_pool":
        return nn.MaxPool2d(*window(operation))
    if kind == "avg_pool":
        return nn.AvgPool2d(*window(operation))
    if kind == "global_avg_pool":
        return nn.AdaptiveAvgPool2d(1)
    if kind == "batch_norm" and shared:
        return SharedBatchNorm(inputs)
    if kind == "batch_norm" and adapter.channels_last and adapter.device.type == "cpu" and len(shape) == 3:
        return ChannelsLastBatchNorm(inputs)
    if kind == "batch_norm":
        norm = nn.BatchNorm2d(inputs) if len(shape) == 3 else nn.BatchNorm1d(inputs)
        # The loop counts the steps; counting here would cost a kernel in each.
        norm.num_batches_tracked = None
        return norm
    if kind not in PLAIN:
        raise Failure(f"The PyTorch engine has no operator '{kind}'. Train this spec on another device.")
    return PLAIN[kind]()


def window(operation: Json) -> tuple[int, int, int]:
    return operation["size"], operation["stride"], operation["padding"]
