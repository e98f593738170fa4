"""The spec's update rules.

torch.optim will not do. Its step-dependent scalars are Python numbers, which a recorded graph would freeze, and it
uses operations that veda-pytorch lacks, such as `lerp`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Union

import torch
from torch import Tensor

from .adapter import Adapter
from .channel import Json
from .errors import Failure
from .weights import flattened

Scalar = Union[float, Tensor]


class Optimizer:
    def __init__(self, config: Json, weights: list[Tensor]) -> None:
        rules = {"sgd": self._sgd, "adam": self._adam, "adadelta": self._adadelta}
        self._config, self._kind, self.weights = config, config["type"], weights
        if self._kind not in rules:
            raise Failure(f"The PyTorch engine has no optimizer '{self._kind}'. Train this spec on another device.")
        self._direction = rules[self._kind]
        # As [slot][tensor].
        self.slots = [[torch.zeros_like(tensor) for tensor in weights] for _ in range(config["slots"])]
        self._state = [[slot[index] for slot in self.slots] for index in range(len(weights))]

    def reset(self) -> None:
        for slot in self.slots:
            for tensor in slot:
                tensor.zero_()

    def scalars(self, step: int, rate: float) -> list[float]:
        """All that changes from step to step: the step's length, Adam's ε, and what AdamW's decay leaves."""
        if "betas" not in self._config:
            return [rate, 0.0, 1.0]
        # Both bias corrections move out of the tensors' arithmetic and into the first two.
        first, second = (1 - beta ** (step + 1) for beta in self._config["betas"])
        root = math.sqrt(second)
        return [rate * root / first, self._config["eps"] * root, 1 - rate * self._config["weight_decay"]]

    @torch.no_grad()
    def update(self, gradients: Sequence[Tensor], scalars: Tensor) -> None:
        values: Sequence[Scalar] = scalars.tolist() if scalars.device.type == "cpu" else scalars.unbind()
        length, eps, kept = values
        decay = self._config["weight_decay"]
        for weight, gradient, state in zip(self.weights, gradients, self._state):
            if decay and self._config.get("decoupled"):
                weight.mul_(kept)
            elif decay:
                gradient = gradient.add(weight, alpha=decay)
            direction = self._direction(gradient, state, eps)
            if isinstance(length, Tensor):
                weight.addcmul_(direction, length, value=-1)
            else:
                weight.add_(direction, alpha=-length)

    def _sgd(self, gradient: Tensor, state: list[Tensor], eps: Scalar) -> Tensor:
        if not state:
            return gradient
        momentum = self._config["momentum"]
        velocity = state[0].mul_(momentum).add_(gradient)
        return gradient.add(velocity, alpha=momentum) if self._config["nesterov"] else velocity

    def _adam(self, gradient: Tensor, state: list[Tensor], eps: Scalar) -> Tensor:
        (mean, square), (beta1, beta2) = state, self._config["betas"]
        mean.mul_(beta1).add_(gradient, alpha=1 - beta1)
        square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        return mean.div(square.sqrt().add_(eps))

    def _adadelta(self, gradient: Tensor, state: list[Tensor], _: Scalar) -> Tensor:
        (square, moved), rho, eps = state, self._config["rho"], self._config["eps"]
        square.mul_(rho).addcmul_(gradient, gradient, value=1 - rho)
        direction = moved.add(eps).sqrt_().div_(square.add(eps).sqrt_()).mul_(gradient)
        moved.mul_(rho).addcmul_(direction, direction, value=1 - rho)
        return direction


class FusedOptimizer(Optimizer):
    """SGD and Adam through the kernels of `torch.optim`'s `fused=True`, which pass over memory once.

    Those for the CPU walk each tensor's memory in order, whatever its strides, so they are given flat views.
    """

    def __init__(self, config: Json, weights: list[Tensor], channels_last: bool) -> None:
        super().__init__(config, weights)
        self._channels_last = channels_last
        self._flat = [self._flattened([weight.detach() for weight in weights]), *map(self._flattened, self.slots)]

    def scalars(self, step: int, rate: float) -> list[float]:
        return [rate, step + 1]

    def update(self, gradients: Sequence[Tensor], scalars: Tensor) -> None:
        config, (weights, *slots), gradients = self._config, self._flat, self._flattened(gradients)
        settings: Json = {"lr": scalars[0].item(), "weight_decay": config["weight_decay"], "maximize": False}
        if self._kind == "sgd":
            settings.update(momentum=config["momentum"], dampening=0, nesterov=config["nesterov"], is_first_step=False)
            torch._fused_sgd_(weights, gradients, slots[0] if slots else [], **settings)
        else:
            settings.update(beta1=config["betas"][0], beta2=config["betas"][1], eps=config["eps"], amsgrad=False)
            kernel = torch._fused_adamw_ if config["decoupled"] else torch._fused_adam_
            kernel(weights, gradients, slots[0], slots[1], [], [scalars[1]] * len(weights), **settings)

    def _flattened(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [flattened(tensor, self._channels_last) for tensor in tensors]


def optimizer_for(config: Json, weights: list[Tensor], adapter: Adapter) -> Optimizer:
    if adapter.fuses_updates and config["type"] in ("sgd", "adam"):
        return FusedOptimizer(config, weights, adapter.channels_last)
    return Optimizer(config, weights)
