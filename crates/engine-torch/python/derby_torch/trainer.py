"""One graph on one rank: the code that every device runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .adapter import Adapter, Inputs, Work
from .buckets import Buckets, bucket_ranges
from .channel import Json
from .errors import Failure
from .graph import drops
from .masks import Masks, mask_shape
from .net import Net
from .norm import SharedBatchNorm, Split
from .optimizer import optimizer_for
from .process_group import ProcessGroup
from .samples import Samples, Selection
from .weights import Weights


def encode(values: Tensor) -> bytearray:
    payload = bytearray(4 * values.numel())
    torch.frombuffer(payload, dtype=torch.float32).copy_(values.reshape(-1))
    return payload


class Trainer:
    def __init__(self, request: Json, adapter: Adapter, group: ProcessGroup) -> None:
        self.adapter, self.group, self.shared = adapter, group, group.rank.ranks > 1
        graph = request["graph"]
        self.dropouts: list[Json] = [operation for operation in graph["operations"] if drops(operation)]
        self.label_smoothing: float = graph["label_smoothing"]
        self.samples = Samples(request["data"], graph, adapter)
        inputs = Inputs([self.samples.shape, *map(mask_shape, self.dropouts)], request["batch_size"])
        self.weights = Weights(Net(graph, adapter, self.shared), inputs, adapter, self.shared)
        self.optimizer = optimizer_for(graph["optimizer"], self.weights.groups, adapter)
        ranges = bucket_ranges([parameter.numel() for parameter in self.weights.parameters])
        overlaps = self.shared and adapter.overlaps_sums and len(ranges) > 1
        self.buckets = Buckets(self.weights, ranges, group) if overlaps else None
        self.communication_seconds = 0.0
        self._full_batch = Stepper(self, request["batch_size"])
        self._steppers = {request["batch_size"]: self._full_batch}
        adapter.synchronize()

    def placement(self) -> list[Json]:
        place, net = self.adapter.place, self.adapter.place_of_net(self.weights.parameters[0])
        stages = [("data", self.samples.place())]
        stages += [("dropout masks", place(masks.counters)) for masks in self._full_batch.masks[:1]]
        stages += [("forward and backward", net), ("loss", place(self.samples.pixel_values))]
        if self.shared and self.weights.gathered is not None:
            timing = f", {len(self.buckets.ranges)} buckets during the backward pass" if self.buckets else ""
            stages += [(f"gradient sum ({self.adapter.backend}{timing})", place(self.weights.gathered))]
        stages += [("optimizer", place(self.weights.groups[0])), ("evaluation", net)]
        return [{"stage": stage, "device": device} for stage, device in stages]

    def set_state(self, payload: bytearray) -> None:
        values = torch.frombuffer(payload, dtype=torch.float32)
        count = self.weights.count
        if len(values) not in (count, count * (1 + len(self.optimizer.slots))):
            raise Failure(f"The net has {count} weights, and {len(values)} values came. Use a state of the same spec.")
        weights, *slots = torch.split(values, count)
        self.weights.write(weights)
        self.optimizer.reset()
        for slot, given in zip(self.optimizer.slots, slots):
            self.weights.write_slot(slot, given)
        self.adapter.synchronize()
        self.communication_seconds = 0.0

    def state(self, with_optimizer: bool) -> bytearray:
        slots = self.optimizer.slots if with_optimizer else []
        return encode(torch.cat([self.weights.read(), *map(self.weights.read_slot, slots)]))

    def train(self, steps: list[tuple[int, float, int]], payload: bytearray) -> bytearray:
        """Returns this rank's part of each step's loss."""
        if not steps:
            return bytearray()
        self._set_training(True)
        selection, taken = self.samples.read(payload), 0
        sums: list[Tensor] = []
        scales: list[float] = []
        for size, group in itertools.groupby(steps, key=lambda step: step[2]):
            alike = [(index, rate) for index, rate, _ in group]
            if size not in self._steppers:
                self._steppers[size] = Stepper(self, size)
            stepper = self._steppers[size]
            sums += stepper.run(alike, selection.part(taken, len(alike) * stepper.share))
            scales += [stepper.scale] * len(alike)
            taken += len(alike) * stepper.share
        self.adapter.synchronize()
        self.communication_seconds += self.adapter.take_communication_seconds()
        return encode(torch.tensor([total * scale for total, scale in zip(self.adapter.read(sums), scales)]))

    def predict(self, payload: bytearray) -> bytearray:
        self._set_training(False)
        with torch.no_grad():
            images, _ = self.samples.batches(self.samples.read(payload), 1)
            logits = self.weights.model(images[0].to(self.adapter.device))
        self.adapter.end_stage()
        return encode(logits.cpu())

    def _set_training(self, training: bool) -> None:
        if self.weights.model.training != training:
            self.weights.model.train(training)


class Stepper:
    """Takes the steps of one global batch size.

    A step is a fixed function of `[scalars, images, labels, *masks]`, so a device can record or compile it once.
    Those inputs are prepared for a block of steps at a time, which spreads the cost of their many small operations.
    """

    def __init__(self, trainer: Trainer, size: int) -> None:
        self._trainer, adapter = trainer, trainer.adapter
        part = trainer.group.rank.part(size)
        # A rank with no share must still take part in every collective. It runs one sample, and gives it no weight.
        places = part or range(1)
        self.share = len(places)
        self.scale = 1 / size if part else 0.0
        self._loss_gradient = torch.tensor(self.scale).to(adapter.data_device)
        self.masks = [
            Masks(dropout, places, adapter.mask_device, adapter.channels_last) for dropout in trainer.dropouts
        ]
        values = self.share * trainer.samples.size + sum(masks.counters.numel() for masks in self.masks)
        self._block_steps = max(1, adapter.block_values // values)

        self._norms = [layer for layer in trainer.weights.model.modules() if isinstance(layer, SharedBatchNorm)]
        self._split = Split(trainer.group, size, adapter.device) if self._norms else None
        self._step = self._plan()
        # Keeps these uploads out of the first step's graph, which must be that of all later steps.
        adapter.end_stage()

    def run(self, steps: list[tuple[int, float]], selection: Selection) -> Iterator[Tensor]:
        """Queues steps, given as index and learning rate, and yields each one's sum of losses."""
        if self._split is not None:
            for norm in self._norms:
                norm.split = self._split
        for first in range(0, len(steps), self._block_steps):
            block = steps[first : first + self._block_steps]
            prepared = self._prepare(block, selection.part(first * self.share, len(block) * self.share))
            for inputs in zip(*(tensor.unbind() for tensor in prepared)):
                loss = self._step(inputs)
                assert loss is not None
                yield loss

    def _prepare(self, steps: list[tuple[int, float]], selection: Selection) -> list[Tensor]:
        trainer, upload = self._trainer, self._trainer.adapter.upload
        scalars = torch.tensor([trainer.optimizer.scalars(index, rate) for index, rate in steps], dtype=torch.float32)
        inputs = [upload(scalars), *trainer.samples.batches(selection, len(steps))]
        for masks in self.masks:
            keys = masks.keys([index for index, _ in steps])
            inputs.append(masks.draw(keys if masks.counters.device == keys.device else upload(keys)))
        return inputs

    def _plan(self) -> Work:
        """Puts a step together. Collectives stay outside of what a device may record."""
        trainer, capture = self._trainer, self._trainer.adapter.capture
        gathered = trainer.weights.gathered

        def alone(inputs: Sequence[Tensor]) -> Tensor:
            loss = self._differentiate(inputs[1:])
            self._update(inputs[:1])
            return loss

        if not trainer.shared or gathered is None:
            return capture(alone)
        is_eager = self._norms or trainer.buckets
        differentiate: Work = self._differentiate if is_eager else capture(self._differentiate)
        update: Work = self._update if is_eager else capture(self._update)

        def together(inputs: Sequence[Tensor]) -> Tensor | None:
            loss = differentiate(inputs[1:])
            if trainer.buckets:
                trainer.buckets.finish()
            else:
                trainer.group.all_reduce(gathered)
            update(inputs[:1])
            return loss

        return together

    def _differentiate(self, inputs: Sequence[Tensor]) -> Tensor:
        adapter, weights = self._trainer.adapter, self._trainer.weights
        images, labels, *masks = inputs
        logits = weights.model(*(tensor.to(adapter.device) for tensor in (images, *masks)))
        smoothing = self._trainer.label_smoothing
        loss = F.cross_entropy(logits.to(adapter.data_device), labels, reduction="sum", label_smoothing=smoothing)
        gradients = torch.autograd.grad(loss, weights.parameters, self._loss_gradient)
        if not self._trainer.buckets:
            weights.keep_gradients(gradients)
        loss = loss.detach()
        adapter.end_stage()
        return loss

    def _update(self, inputs: Sequence[Tensor]) -> None:
        self._trainer.optimizer.update(self._trainer.weights.take_gradients(), inputs[0])
        self._trainer.adapter.end_stage()
