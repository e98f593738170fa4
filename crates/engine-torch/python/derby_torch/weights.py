"""A net's tensors on its device, and their gradients in the form that the optimizer and the process group take."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .adapter import Adapter, Inputs

# In values. Vendors' fastest kernels want a tensor to start where a fresh allocation would.
ALIGNMENT = 64


class Weights:
    def __init__(self, net: nn.Module, inputs: Inputs, adapter: Adapter, shared: bool) -> None:
        names, trained = list(net.state_dict()), [name for name, _ in net.named_parameters()]
        sizes = [parameter.numel() for parameter in net.parameters()]
        self.model = adapter.compile(net, inputs)
        is_flat = sum(sizes) <= adapter.most_flat_parameters
        gaps = [-size % ALIGNMENT if is_flat else 0 for size in sizes]
        self._padding = [torch.zeros(gap, device=adapter.device) for gap in gaps] if is_flat else []
        self._sizes = [size + gap for size, gap in zip(sizes, gaps)]
        flat = torch.zeros(sum(self._sizes), device=adapter.device) if is_flat else None
        if flat is not None:
            for name, size, piece in zip(trained, sizes, torch.split(flat, self._sizes)):
                path, _, field = name.rpartition(".")
                layer = self.model.get_submodule(path)
                setattr(layer, field, nn.Parameter(piece[:size].view_as(getattr(layer, field))))

        # A vendor's compiler may have wrapped the net, and so lengthened the names.
        state = self.model.state_dict(keep_vars=True)
        tensors = {name: next(state[theirs] for theirs in state if theirs.endswith(name)) for name in names}
        self._all: list[Tensor] = list(tensors.values())
        self.count = sum(tensor.numel() for tensor in self._all)
        self._is_trained = [name in trained for name in names]
        self.parameters: list[Tensor] = [tensors[name] for name in trained]
        # What the optimizer updates.
        self.groups = self.parameters if flat is None else [flat]
        # Where the gradients are put together, if anything needs them together.
        self.gathered = torch.zeros(sum(self._sizes), device=adapter.device) if is_flat or shared else None
        self._loose: Sequence[Tensor] = []

    def keep_gradients(self, gradients: Sequence[Tensor]) -> None:
        if self.gathered is None:
            self._loose = gradients
            return
        pieces = [gradient.reshape(-1) for gradient in gradients]
        if self._padding:
            pieces = [piece for pair in zip(pieces, self._padding) for piece in pair if piece.numel()]
        torch.cat(pieces, out=self.gathered)

    def gradients(self) -> Sequence[Tensor]:
        """One for each of `groups`."""
        if self.gathered is None:
            return self._loose
        if self.groups is not self.parameters:
            return [self.gathered]
        return [piece.view_as(like) for piece, like in zip(torch.split(self.gathered, self._sizes), self.parameters)]

    @torch.no_grad()
    def write(self, values: Tensor) -> None:
        """Takes the net's list of weights. It writes in place, since recorded graphs hold the tensors' addresses."""
        for tensor, piece in zip(self._all, self._split(values)):
            tensor.copy_(piece)

    def read(self) -> Tensor:
        """Returns the net's list of weights, on the host."""
        return torch.cat([tensor.detach().cpu().reshape(-1) for tensor in self._all])

    @torch.no_grad()
    def write_slot(self, slot: Sequence[Tensor], values: Tensor) -> None:
        """Fills one of the optimizer's slots, which is shaped like `groups`, from a list laid out like the weights."""
        on_host = [torch.zeros(tensor.shape) for tensor in slot]
        for place, piece in zip(self._per_parameter(on_host), self._trained(self._split(values))):
            place.copy_(piece)
        for tensor, filled in zip(slot, on_host):
            tensor.copy_(filled)

    def read_slot(self, slot: Sequence[Tensor]) -> Tensor:
        """Does the reverse of `write_slot`. The places of running statistics get zeros."""
        values = torch.zeros(self.count)
        on_host = [tensor.detach().cpu() for tensor in slot]
        for place, piece in zip(self._trained(self._split(values)), self._per_parameter(on_host)):
            place.copy_(piece)
        return values

    def _split(self, values: Tensor) -> list[Tensor]:
        pieces = torch.split(values, [tensor.numel() for tensor in self._all])
        return [piece.view(tensor.shape) for piece, tensor in zip(pieces, self._all)]

    def _trained(self, pieces: Sequence[Tensor]) -> list[Tensor]:
        return [piece for piece, is_trained in zip(pieces, self._is_trained) if is_trained]

    def _per_parameter(self, groups: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.groups is self.parameters:
            return groups
        pieces = zip(torch.split(groups[0], self._sizes), self.parameters)
        return [piece[: like.numel()].view(like.shape) for piece, like in pieces]
