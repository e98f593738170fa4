"""What the trainer and the lab ask of a device. A vendor's adapter overrides only what differs."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Callable, NamedTuple, Optional, TypeVar

from .channel import Json
from .errors import Failure, brief
from .report import Card

if TYPE_CHECKING:
    from torch import Tensor, nn

T = TypeVar("T")

# Device work whose course does not depend on its inputs' values, so that it can be recorded once and replayed.
Work = Callable[[Sequence["Tensor"]], Optional["Tensor"]]


class Claim(NamedTuple):
    """A rank's request for a card."""

    kind: str
    number: int
    wrap: bool
    ranks: int
    ve_offload: str
    precision: str = "float32"

    def choose(self, visible: Sequence[T]) -> T:
        number = self.number % len(visible) if self.wrap else self.number
        if number >= len(visible):
            names = ", ".join(f"{self.kind}:{each}" for each in range(len(visible)))
            raise Failure(f"There is no {self.kind}:{number} here. Choose from {names}.")
        return visible[number]

    def refused(self, card: Card, error: Exception, tool: str) -> Failure:
        return Failure(
            f"{self.kind}:{card.number} is busy or cannot be opened ({brief(error)}). "
            f"See what is using it with {tool}, then wait for that job or choose another card."
        )


class Inputs(NamedTuple):
    """What a net will be called with, for a compiler that must know beforehand."""

    # Without the batch dimension, if there is one.
    shapes: Sequence[Sequence[int]]
    # The usual size of the batch dimension, or None if the inputs have none.
    batch_size: int | None


class Usage(NamedTuple):
    utilisation: float | None = None
    memory_bytes: int | None = None
    memory_total_bytes: int | None = None


class Adapter:
    backend = "gloo"
    # A net with up to so many parameters keeps them as views of one buffer, which one update then covers.
    most_flat_parameters = math.inf
    channels_last = False
    # Whether a collective can run beside the backward pass.
    overlaps_sums = False
    # Whether to use PyTorch's fused optimizers, which read the step's scalars on the host.
    fuses_updates = False
    # Whether a ReLU may overwrite its input. A graph compiler plans its own memory.
    works_in_place = False
    # About how many input and mask values to prepare at once; always at least one step's.
    block_values = 1 << 20
    # Whether tensors stay on the host, and a compiled net makes its own copies to the card and back.
    hides_copies = False
    advice = "Run `digit-derby doctor` to check this host."
    # What else to try when the ranks cannot connect.
    group_advice = ""

    def __init__(self, card: Card, device: str) -> None:
        import torch

        self.card = card
        self.precision, self.is_emulated = "float32", False
        # The net and its optimizer.
        self.device = torch.device(device)
        # The samples, the loss, and the optimizer's step-dependent scalars.
        self.data_device = self.device
        # Where random numbers are drawn: dropout masks, and a synthetic set's images.
        self.mask_device = self.device
        self._communication_seconds = 0.0

    def choose_precision(self, precision: str) -> None:
        """Under a launcher, this is the first that the binary hears of the other ranks' cards."""
        if precision not in self.card.precisions:
            name, others = f"{self.device.type}:{self.card.number}", " or ".join(self.card.precisions)
            raise Failure(f"{name} ({self.card.name}) has no {precision}. Use {others}, or another card.")
        self.precision, self.is_emulated = precision, precision in self.card.emulated

    def detail(self) -> str:
        return self.card.detail

    def place(self, tensor: Tensor) -> str:
        """Where a tensor is, by the user's numbering: a process pinned to one card calls it 0."""
        return "cpu" if tensor.device.type == "cpu" else f"{tensor.device.type}:{self.card.number}"

    def place_of_net(self, parameter: Tensor) -> str:
        return self.place(parameter)

    def free_memory(self) -> int | None:
        """The bytes that the card has to spare, if there is a card and it tells."""
        return None

    def save_memory(self) -> None:
        """Called before the first step, if the card has no room for the values of several steps at once."""

    def prepare_group(self, neighbours: Sequence[str]) -> None:
        """Called before the ranks connect, with the `hardware` of each one on this host."""

    def prepare_net(self, graph: Json) -> None:
        """Called before anything is built for a graph."""

    def compile(self, net: nn.Module, inputs: Inputs) -> nn.Module:
        """Readies a net, built on the host, to run on the device."""
        import torch

        for parameter in net.parameters():
            if self.channels_last and parameter.dim() == 4:
                # Otherwise a convolution would reorder its weights in each pass.
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return net.to(self.device)

    def capture(self, work: Work) -> Work:
        """Something that does the same as `work`, and will always be given inputs of the same shapes."""
        return work

    def upload(self, tensor: Tensor) -> Tensor:
        """Sends a host tensor to `data_device` from inside a chunk."""
        return tensor.to(self.data_device)

    def end_stage(self) -> None:
        """Called after the backward pass, after the update, after an evaluation pass, and after the lab's product."""

    def synchronize(self) -> None:
        """Waits until the device has finished."""

    def read(self, losses: list[Tensor]) -> list[float]:
        return [loss.item() for loss in losses]

    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        """Times a collective, and none of the arithmetic queued before it."""
        self.synchronize()
        began = time.perf_counter()
        yield
        self.synchronize()
        self._communication_seconds += time.perf_counter() - began

    def take_communication_seconds(self) -> float:
        """The time in collectives since the last call. The device has finished."""
        seconds, self._communication_seconds = self._communication_seconds, 0.0
        return seconds

    def usage(self) -> Usage:
        return Usage()

    def joules(self) -> float | None:
        """The energy that the card has taken since some fixed time, if it tells."""
        return None
