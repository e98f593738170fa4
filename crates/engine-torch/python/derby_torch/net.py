"""A spec's layers as a module of stock PyTorch layers, which is what vendors' compilers know."""

from __future__ import annotations

from torch import Tensor, nn

from .channel import Json
from .errors import Failure
from .norm import SharedBatchNorm

PLAIN: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "flatten": nn.Flatten}


def drops(layer: Json) -> bool:
    return layer["type"] in ("dropout", "dropout2d") and layer["p"] > 0


def pool_first(layers: list[Json]) -> list[Json]:
    """ReLU and a max pool commute, gradients included, and after the pool there are fewer values to rectify."""
    layers = list(layers)
    for at in range(len(layers) - 1):
        if (layers[at]["type"], layers[at + 1]["type"]) == ("relu", "max_pool"):
            layers[at], layers[at + 1] = layers[at + 1], layers[at]
    return layers


class Net(nn.Module):
    def __init__(self, layers: list[Json], shared: bool) -> None:
        super().__init__()
        layers = pool_first(layers)
        self.layers = nn.ModuleList(module_for(layer, shared) for layer in layers)
        self.masked = [drops(layer) for layer in layers]

    def forward(self, x: Tensor, *masks: Tensor) -> Tensor:
        """In training, takes a mask for each layer that `drops`."""
        remaining = iter(masks)
        for layer, masked in zip(self.layers, self.masked):
            x = x * next(remaining) if masked and masks else layer(x)
        return x


def module_for(layer: Json, shared: bool) -> nn.Module:
    kind, inputs = layer["type"], layer["input"][0]
    if kind == "conv2d":
        return nn.Conv2d(inputs, layer["channels"], layer["kernel"], layer["stride"], layer["padding"])
    if kind == "linear":
        return nn.Linear(inputs, layer["units"])
    if kind == "max_pool":
        return nn.MaxPool2d(layer["size"], layer["stride"])
    if kind == "avg_pool":
        return nn.AvgPool2d(layer["size"], layer["stride"])
    if kind == "batch_norm" and shared:
        return SharedBatchNorm(inputs)
    if kind == "batch_norm":
        norm = nn.BatchNorm2d(inputs) if len(layer["input"]) == 3 else nn.BatchNorm1d(inputs)
        # The loop counts the steps; counting here would cost a kernel in each.
        norm.num_batches_tracked = None
        return norm
    if kind in ("dropout", "dropout2d"):
        return nn.Identity()
    if kind not in PLAIN:
        raise Failure(f"The PyTorch engine has no layer '{kind}'. Train this spec on another device.")
    return PLAIN[kind]()
