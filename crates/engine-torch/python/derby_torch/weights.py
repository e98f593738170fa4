"""A net's tensors on its device, and their gradients in the form that the optimizer and the process group take."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .adapter import Adapter, Inputs

# In values. Vendors' fastest kernels want a tensor to start where a fresh allocation would.
ALIGNMENT = 64


def flattened(tensor: Tensor, channels_last: bool) -> Tensor:
    """Lists a parameter's values, or its gradient's, in the order in which the parameter lies in memory."""
    return (tensor.permute(0, 2, 3, 1) if channels_last and tensor.dim() == 4 else tensor).reshape(-1)


def shaped(values: Tensor, like: Tensor, channels_last: bool) -> Tensor:
    """Does the reverse of `flattened`, with the first of the values. It returns a view."""
    values = values[: like.numel()]
    if not channels_last or like.dim() != 4:
        return values.view(like.shape)
    outputs, inputs, rows, columns = like.shape
    return values.view(outputs, rows, columns, inputs).permute(0, 3, 1, 2)


class Weights:
    def __init__(self, net: nn.Module, inputs: Inputs, adapter: Adapter, shared: bool) -> None:
        names, trained = list(net.state_dict()), [name for name, _ in net.named_parameters()]
        sizes = [parameter.numel() for parameter in net.parameters()]
        self.model = adapter.compile(net, inputs)
        self._channels_last = adapter.channels_last
        is_flat = sum(sizes) <= adapter.most_flat_parameters
        gaps = [-size % ALIGNMENT if is_flat else 0 for size in sizes]
        self._padding = [torch.zeros(gap, device=adapter.device) for gap in gaps] if is_flat else []
        self._sizes = [size + gap for size, gap in zip(sizes, gaps)]
        flat = torch.zeros(sum(self._sizes), device=adapter.device) if is_flat else None
        if flat is not None:
            for name, piece in zip(trained, torch.split(flat, self._sizes)):
                path, _, field = name.rpartition(".")
                layer = self.model.get_submodule(path)
                setattr(layer, field, nn.Parameter(shaped(piece, getattr(layer, field), self._channels_last)))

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
        self._gradients: Sequence[Tensor] = []
        if self.gathered is not None:
            self._gradients = [self.gathered] if is_flat else self._cut(self.gathered)

    def keep_gradients(self, gradients: Sequence[Tensor]) -> None:
        if self.gathered is None:
            self._gradients = gradients
        else:
            self.gather(range(len(gradients)), gradients)

    def gather(self, members: range, gradients: Sequence[Tensor]) -> Tensor:
        """Copies the gradients of some neighbouring parameters into their part of `gathered`, and returns that."""
        assert self.gathered is not None
        pieces = [flattened(gradient, self._channels_last) for gradient in gradients]
        if self._padding:
            pairs = zip(pieces, self._padding[members.start : members.stop])
            pieces = [piece for pair in pairs for piece in pair if piece.numel()]
        part = self.gathered
        if len(members) < len(self.parameters):
            part = part[sum(self._sizes[: members.start]) : sum(self._sizes[: members.stop])]
        return torch.cat(pieces, out=part)

    def take_gradients(self) -> Sequence[Tensor]:
        """One for each of `groups`. Those that are not gathered are let go, so that the next step has their memory."""
        gradients = self._gradients
        if self.gathered is None:
            self._gradients = []
        return gradients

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
        return groups if self.groups is self.parameters else self._cut(groups[0])

    def _cut(self, flat: Tensor) -> list[Tensor]:
        pieces = zip(torch.split(flat, self._sizes), self.parameters)
        return [shaped(piece, like, self._channels_last) for piece, like in pieces]
