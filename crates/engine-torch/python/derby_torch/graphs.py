"""Work recorded once as a CUDA graph. On a small net, launching a step's kernels takes longer than running them."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .adapter import Work
from .errors import brief
from .report import release


class Graphs:
    """A run's graphs. After one capture has failed, no other is tried."""

    def __init__(self, beside_nccl: bool) -> None:
        # NCCL's watchdog thread makes calls that a capture forbids, unless it is confined to its own thread.
        confinable = release(torch.__version__) >= (2, 1)
        self._options = {"capture_error_mode": "thread_local"} if confinable else {}
        self._enabled = confinable or not beside_nccl
        # A failed graph stays here too: the allocator may still refer to it.
        self._graphs: list[Any] = []
        self.status = "eager"

    def disable(self, reason: str) -> None:
        self._enabled = False
        self.status = f"eager, since {reason}"

    def wrap(self, work: Work) -> Work:
        replay: Work | None = None

        def run(inputs: Sequence[Tensor]) -> Tensor | None:
            nonlocal replay
            if replay is not None:
                return replay(inputs)
            # The first call runs for real, and on the very tensors of the capture, so that cuDNN and cuBLAS choose
            # and allocate beforehand. Capturing executes nothing, and so leaves the weights as this call has.
            slots = [tensor.clone() for tensor in inputs]
            output = work(slots)
            replay = self._capture(work, slots) if self._enabled else work
            return output

        return run

    def _capture(self, work: Work, slots: Sequence[Tensor]) -> Work:
        torch.cuda.synchronize()
        try:
            graph: Any = torch.cuda.CUDAGraph()
            self._graphs.append(graph)
            graph.capture_begin(**self._options)
            try:
                output = work(slots)
            finally:
                graph.capture_end()
        except RuntimeError as error:
            traceback.print_exc()
            # Ending a spoilt capture fails too, with less to say than the operation that spoilt it.
            self.disable(f"CUDA graph capture failed ({brief(error.__context__ or error)[:120]})")
            self._recover(slots[0])
            return work
        self.status = "CUDA graph"

        def replay(inputs: Sequence[Tensor]) -> Tensor | None:
            for slot, tensor in zip(slots, inputs):
                slot.copy_(tensor)
            graph.replay()
            return None if output is None else output.clone()

        return replay

    @staticmethod
    def _recover(scratch: Tensor) -> None:
        # CUDA may report the capture's error once more, at the next launch: let it be this one.
        try:
            scratch.add_(0)
        except RuntimeError:
            scratch.add_(0)
