"""NVIDIA cards."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .adapter import Adapter, Claim, Usage, Work
from .channel import Json
from .errors import Failure, Unavailable
from .graph import convolution_work
from .nvidia import Driver, Monitor
from .report import UNTESTED, Card, Report, check_torch, installed_version, release

if TYPE_CHECKING:
    from torch import Tensor

# With these NCCL never maps another card's memory, and copies through the host's shared memory instead.
THROUGH_HOST = {"NCCL_P2P_DISABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_CUMEM_HOST_ENABLE": "0"}
# A net is large from so many multiply-adds in a sample's convolutions. A smaller one's time goes on launching kernels.
LARGE_NET = 20_000_000
# A smaller copy ends sooner than a second stream could be told of it.
LEAST_OVERLAPPED_BYTES = 1 << 20


def probe(report: Report, ve_offload: str) -> None:
    # The driver alone marks a CUDA host: pip installs a CUDA build of PyTorch on any Linux machine.
    driver = Driver()
    report.installed = True
    supported = driver.start()
    report.passed("driver", f"NVIDIA's driver supports CUDA {supported}.")
    detail = check_torch(report)
    import torch

    if torch.version.cuda is None:
        finding = f"{detail} was built without CUDA, though this host has NVIDIA's driver."
        raise Unavailable("bridge", finding, f"Install a PyTorch build for CUDA {supported} or earlier.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        reason = "".join(f" ({str(warning.message).splitlines()[0][:200]})" for warning in caught[:1])
        finding = f"{detail}, built for CUDA {torch.version.cuda}, cannot use a driver for CUDA {supported}{reason}."
        raise Unavailable("bridge", finding, "Update the driver, or install a PyTorch build for an earlier CUDA.")
    report.passed("bridge", f"{detail} was built for CUDA {torch.version.cuda}.")

    detail += f", CUDA {torch.version.cuda}"
    cudnn = installed_version(f"nvidia-cudnn-cu{torch.version.cuda.split('.')[0]}")
    libraries = (("CUDA", torch.version.cuda), ("cuDNN", cudnn))
    mismatches = []
    for number in range(torch.cuda.device_count()):
        properties = torch.cuda.get_device_properties(number)
        card = Card(number, properties.name, f"pci-{driver.address(number)}", detail, UNTESTED).through(torch.cuda)
        card = card._replace(driver=Monitor(driver.address(number)).driver_version(), libraries=libraries)
        # Ampere brought both. On an earlier card PyTorch would ignore TF32, and emulate bf16.
        if properties.major >= 8:
            card = card._replace(precisions=("float32", "tf32", "bf16"))
        finding, cure = mismatch(card, (properties.major, properties.minor), torch.cuda.get_arch_list())
        report.cards.append(card._replace(problem=f"{finding} {cure}".strip()))
        if finding:
            mismatches.append((finding, cure))
    if mismatches and len(mismatches) == len(report.cards):
        raise Unavailable("bridge", *mismatches[0])
    for finding, cure in mismatches:
        report.warn("bridge", finding, cure)


def mismatch(card: Card, capability: tuple[int, int], architectures: list[str]) -> tuple[str, str]:
    """The finding and the cure if none of a build's kernels run on a card; otherwise both are empty."""
    targets = []
    for form, major, minor, suffix in re.findall(r"(sm|compute)_(\d+)(\d)([a-z]?)", " ".join(architectures)):
        target = (int(major), int(minor))
        targets.append(target)
        # PTX compiles for any later card, machine code runs within its major version, and `a` means that card alone.
        portable = form == "compute" and not suffix
        if target == capability or (target < capability and suffix != "a" and (portable or target[0] == capability[0])):
            return "", ""
    if not targets:
        return "", ""
    older = capability < min(targets)
    finding = (
        f"cuda:{card.number} ({card.name}) has compute capability {capability[0]}.{capability[1]}, and is "
        f"{'older' if older else 'newer'} than this PyTorch build, which has kernels for {' '.join(architectures)}."
    )
    return finding, "Install an earlier PyTorch build." if older else "Install a PyTorch build for a newer CUDA."


def copy_between_cards() -> None:
    """An IOMMU can corrupt these copies, or hang them: the caller sets the time limit."""
    report = Report()
    probe(report, "")
    import torch

    usable = []
    for card in report.cards:
        # A card in exclusive mode that another job holds says nothing about the IOMMU.
        with contextlib.suppress(RuntimeError):
            if not card.problem:
                usable.append(torch.zeros(1, device=f"cuda:{card.number}").device)
    for turn, (source, target) in enumerate(itertools.permutations(usable, 2)):
        # Different each turn, or memory reused from the last one would pass for a copy that never arrived.
        sent = torch.arange(1 << 20, dtype=torch.float32) + turn
        if not torch.equal(sent.to(source).to(target).cpu(), sent):
            raise Failure(f"A tensor copied from {source} to {target} arrived corrupted.")


def acquire(claim: Claim) -> Adapter:
    # A 0 here forbids TF32 in all of NVIDIA's libraries. The lane decides that, and not the environment.
    is_tf32 = claim.precision == "tf32"
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    if is_tf32:
        del os.environ["NVIDIA_TF32_OVERRIDE"]
    report = Report()
    probe(report, claim.ve_offload)
    card = claim.choose(report.cards)
    if card.problem:
        raise Failure(card.problem)
    import torch

    torch.backends.cuda.matmul.allow_tf32 = is_tf32
    torch.backends.cudnn.allow_tf32 = is_tf32
    if release(torch.__version__) < (2, 2):
        # Without this, those releases ignore a collective's time limit.
        os.environ.setdefault("NCCL_ASYNC_ERROR_HANDLING", "1")
    try:
        return Cuda(card, claim.ranks)
    except RuntimeError as error:
        raise claim.refused(card, error, "nvidia-smi") from error


class Cuda(Adapter):
    backend = "nccl"
    works_in_place = True
    overlaps_sums = True
    block_values = 1 << 24
    group_advice = (
        " NCCL also needs each rank to see its host's other cards: under Slurm, use --gpus-per-node in place of "
        "--gpus-per-task, or add --gpu-bind=none. NCCL_DEBUG=INFO makes it say more."
    )

    def __init__(self, card: Card, ranks: int) -> None:
        import torch

        from .graphs import Graphs

        super().__init__(card, f"cuda:{card.number}")
        self._cuda: Any = torch.cuda
        self._cuda.set_device(self.device)
        # The default stream cannot be captured, so all arithmetic is on another.
        self._arithmetic, self._copies = self._cuda.Stream(), self._cuda.Stream()
        self._cuda.set_stream(self._arithmetic)
        torch.zeros(1, device=self.device)
        self.synchronize()
        self._graphs = Graphs(beside_nccl=ranks > 1)
        self._monitor = Monitor(card.hardware.removeprefix("pci-"))
        self._collectives: list[tuple[Any, Any]] = []
        self._route = ""

    def detail(self) -> str:
        tuning = ", channels last, cuDNN's search" if self.channels_last else ""
        return f"{self.card.detail}, {self._graphs.status}{tuning}{self._route}"

    def free_memory(self) -> int | None:
        free, _ = self._cuda.mem_get_info(self.device)
        return int(free)

    def save_memory(self) -> None:
        self._graphs.disable("CUDA graphs would need more memory than the card has")

    def prepare_group(self, neighbours: Sequence[str]) -> None:
        # Slurm's --gpus-per-task does this. NCCL would still try to map the others' memory, and fail.
        if any(self._monitor.is_hidden(hardware.removeprefix("pci-")) for hardware in neighbours):
            for variable, value in THROUGH_HOST.items():
                os.environ.setdefault(variable, value)
            self._route = ", NCCL through host memory since the ranks cannot see each other's cards"

    def prepare_net(self, graph: Json) -> None:
        import torch

        # The search times cuDNN's algorithms at each shape's first call, which is in the warm-up and before any capture.
        # Its choice can differ from run to run, and so can the losses' last bits.
        self.channels_last = torch.backends.cudnn.benchmark = convolution_work(graph) >= LARGE_NET

    def capture(self, work: Work) -> Work:
        return self._graphs.wrap(work)

    def upload(self, tensor: Tensor) -> Tensor:
        # A copy from pageable memory would wait for the steps already queued.
        pinned = tensor.pin_memory()
        if tensor.numel() * tensor.element_size() < LEAST_OVERLAPPED_BYTES:
            return pinned.to(self.device, non_blocking=True)
        # The host is ahead of the card, so this copy runs beside earlier steps.
        with self._cuda.stream(self._copies):
            arrived = pinned.to(self.device, non_blocking=True)
        self._arithmetic.wait_stream(self._copies)
        # Otherwise the allocator would give its memory to the next copy, while a queued step has still to read it.
        arrived.record_stream(self._arithmetic)
        return arrived

    def synchronize(self) -> None:
        self._cuda.synchronize()

    def read(self, losses: list[Tensor]) -> list[float]:
        import torch

        return torch.stack(losses).cpu().tolist()

    @contextlib.contextmanager
    def communicating(self) -> Iterator[None]:
        began, ended = self._cuda.Event(enable_timing=True), self._cuda.Event(enable_timing=True)
        began.record()
        yield
        ended.record()
        self._collectives.append((began, ended))

    def take_communication_seconds(self) -> float:
        collectives, self._collectives = self._collectives, []
        return float(sum(began.elapsed_time(ended) for began, ended in collectives)) / 1000

    def usage(self) -> Usage:
        return self._monitor.usage()

    def joules(self) -> float | None:
        return self._monitor.joules()
