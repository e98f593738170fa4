"""The ranks that share each batch."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from .adapter import Adapter
from .errors import Failure, brief

if TYPE_CHECKING:
    from torch import Tensor

LOOPBACK = "127.0.0.1"
TIMEOUT = timedelta(seconds=300)


class Rank(NamedTuple):
    """A process's place among the ranks."""

    number: int
    ranks: int
    local_rank: int
    one_host: bool

    def part(self, batch_size: int) -> range:
        """This rank's places in a batch. The first ranks take what does not divide evenly."""
        each, extra = divmod(batch_size, self.ranks)
        first = self.number * each + min(self.number, extra)
        return range(first, first + each + (self.number < extra))

    def export(self) -> None:
        """Replaces a launcher's variables, which vendors' libraries read and which may describe other ranks."""
        os.environ.update(RANK=str(self.number), WORLD_SIZE=str(self.ranks), LOCAL_RANK=str(self.local_rank))
        os.environ.pop("TORCHELASTIC_USE_AGENT_STORE", None)
        if self.one_host and os.name == "posix":
            for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ.setdefault(variable, "lo" if sys.platform == "linux" else "lo0")


def stop_preempting() -> None:
    """Keeps this thread, and those that it starts, from taking a core from another as they wake.

    gloo's socket thread spins while another thread holds its lock. When all cores are busy it tends to displace that
    very thread, and a collective then lasts a whole time slice.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class ProcessGroup:
    def __init__(self, rank: Rank, adapter: Adapter) -> None:
        import torch.distributed

        self.rank, self._adapter = rank, adapter
        self._distributed: Any = torch.distributed
        self._store: Any = None
        self._has_connected = False
        if rank.ranks > 1 and not self._distributed.is_available():
            raise Failure("This PyTorch was built without torch.distributed. Install another, or use one device.")

    def open(self) -> int:
        """On rank 0, opens the store at which the ranks will meet, and returns its port."""

        def store(port: int, **options: int) -> Any:
            ranks = self.rank.ranks
            return self._distributed.TCPStore(LOOPBACK, port, ranks, True, TIMEOUT, wait_for_workers=False, **options)

        if self.rank.one_host and os.name == "posix":
            # Left to itself, the store listens on every interface.
            listener = socket.create_server((LOOPBACK, 0))
            try:
                self._store = store(listener.getsockname()[1], master_listen_fd=listener.fileno())
                listener.detach()
            except TypeError:
                # PyTorch 2.0 cannot be handed a socket.
                listener.close()
        if self._store is None:
            self._store = store(0)
        return int(self._store.port)

    def join(self, address: str, port: int) -> None:
        rank, ranks, backend = self.rank.number, self.rank.ranks, self._adapter.backend
        address = LOOPBACK if self.rank.one_host else address
        if backend == "gloo":
            stop_preempting()
        try:
            if self._store is None:
                self._store = self._distributed.TCPStore(address, port, ranks, False, TIMEOUT)
            self._distributed.init_process_group(
                backend, store=self._store, rank=rank, world_size=ranks, timeout=TIMEOUT
            )
        except RuntimeError as error:
            raise self._could_not_join(f" at {address}", error) from error

    def all_reduce(self, tensor: Tensor) -> None:
        """Replaces a tensor with its sum over the ranks."""
        with self._adapter.communicating(), self._explaining():
            self._distributed.all_reduce(tensor)
        self._has_connected = True

    def start_all_reduce(self, tensor: Tensor) -> Callable[[], None]:
        """Does the same beside other work, and returns what waits for the sum. Only that wait is timed."""
        with self._explaining():
            work = self._distributed.all_reduce(tensor, async_op=True)

        def wait() -> None:
            with self._adapter.communicating(), self._explaining():
                work.wait()
            self._has_connected = True

        return wait

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            # NCCL and HCCL connect only at the first collective.
            if not self._has_connected:
                raise self._could_not_join("", error) from error
            raise Failure(
                f"Rank {self.rank.number} lost touch with the others ({brief(error)}). "
                "One of them has died or stalled: see its last output, and run `digit-derby doctor` on its host."
            ) from error

    def leave(self) -> None:
        if self.rank.ranks > 1 and self._distributed.is_initialized():
            self._distributed.destroy_process_group()

    def _could_not_join(self, where: str, error: Exception) -> Failure:
        backend = self._adapter.backend
        return Failure(
            f"Rank {self.rank.number} could not join the others over {backend}{where} ({brief(error)}). Check that the "
            f"hosts reach each other on any port, and name their network in {backend.upper()}_SOCKET_IFNAME."
            f"{self._adapter.group_advice}"
        )
