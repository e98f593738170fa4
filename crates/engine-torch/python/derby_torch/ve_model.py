"""A net as a SOL model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .adapter import Inputs


def optimize(sol: Any, net: nn.Module, inputs: Inputs) -> Any:
    """Newer releases find the inputs' shapes by themselves. Those that have `sol.input` must be told."""
    if not hasattr(sol, "input"):
        return sol.optimize(net)
    # To SOL, a size of 0 is one that varies from call to call.
    batch = [] if inputs.batch_size is None else [0]
    options = {} if inputs.batch_size is None else {"batch_size": inputs.batch_size}
    model = sol.optimize(net, *(sol.input([*batch, *shape]) for shape in inputs.shapes), **options)
    return AllInputs(model, inputs.shapes) if isinstance(model, nn.Module) else model


class AllInputs(nn.Module):
    """Gives a model all the inputs that it was compiled for. Evaluation has no dropout masks, so it gets ones."""

    def __init__(self, model: nn.Module, shapes: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.model, self._shapes = model, shapes

    def forward(self, *given: Tensor) -> Any:
        first = given[0]
        ones = [torch.ones(len(first), *shape).to(first.device) for shape in self._shapes[len(given) :]]
        return self.model(*given, *ones)
