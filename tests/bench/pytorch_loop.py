"""One epoch of a spec in a plain PyTorch loop at its best. Prints one line of JSON.

The data is normalised and on the device beforehand, dropout is PyTorch's own, ReLU works in place, and the loss is
never read. Without --settings, it tries each memory format and optimizer implementation, and prints the fastest.
It leaves out the spec's augmentation and schedule, which can only favour it.
"""

import argparse
import contextlib
import itertools
import json
import os
import resource
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import memory
import reference
import torch
import torch.distributed as dist
import torch.nn.functional as F
from reference import Json
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

LAYOUTS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}
OPTIMIZERS = {"for-loop": {"foreach": False}, "foreach": {"foreach": True}, "fused": {"fused": True}}
# These do not need their outputs for the backward pass.
SPARE_OUTPUT = (nn.Conv2d, nn.Linear, nn.BatchNorm1d, nn.BatchNorm2d, reference.Residual)
WARM_UP_SECONDS = 0.25
TRIAL_SECONDS = 0.05
TRIAL_ROUNDS = 5


class Data:
    def __init__(self, spec: Json, device: str) -> None:
        data = spec.get("data", {})
        pixels, labels = reference.parts_of(spec)[0]
        # The oracle's cache would count toward PyTorch's peak memory.
        reference.unzipped.cache_clear()
        mean = torch.tensor(data.get("mean", 0.1307), device=device).view(-1, 1, 1)
        std = torch.tensor(data.get("std", 0.3081), device=device).view(-1, 1, 1)
        self.images = pixels.to(device).float().div_(255).sub_(mean).div_(std)
        self.labels = labels.to(device)
        self.batches = torch.split(torch.randperm(len(labels), device=device), spec["batch_size"])
        if dist.is_initialized():
            self.batches = tuple(batch.tensor_split(dist.get_world_size())[dist.get_rank()] for batch in self.batches)


class Trainer:
    def __init__(self, spec: Json, data: Data, layout: str, optimizer: str, precision: str) -> None:
        self.data = data
        self.smoothing = spec.get("label_smoothing", 0.0)
        self.autocast = torch.autocast(data.images.device.type, torch.bfloat16) if precision == "bf16" else None
        self.model = reference.build(spec, data.images.shape[1:]).to(data.images.device).train()
        for layers in [module for module in self.model.modules() if isinstance(module, nn.Sequential)]:
            for index, module in enumerate(layers):
                if isinstance(module, reference.Dropout):
                    layers[index] = nn.Dropout2d(module.p) if module.whole_channels else nn.Dropout(module.p)
                if isinstance(module, nn.ReLU) and index > 0 and isinstance(layers[index - 1], SPARE_OUTPUT):
                    module.inplace = True
                # If a convolution's weights are channels last, so are its output and all that follows.
                if isinstance(module, nn.Conv2d):
                    module.weight.data = module.weight.data.to(memory_format=LAYOUTS[layout])
        self.optimizer = reference.optimizer_for(spec["optimizer"] | OPTIMIZERS[optimizer], self.model.parameters())

        self.net: nn.Module = self.model
        if dist.is_initialized():
            self.net = DistributedDataParallel(self.model, gradient_as_bucket_view=True, static_graph=True)
        self.loss: Callable[[Tensor, Tensor], Tensor] = self.eager_loss
        self.update: Callable[[], object] = self.optimizer.step

    def eager_loss(self, images: Tensor, labels: Tensor) -> Tensor:
        with self.autocast or contextlib.nullcontext():
            return F.cross_entropy(self.net(images), labels, label_smoothing=self.smoothing)

    def compile(self) -> None:
        """The net and its loss become one graph each way, for fixed shapes. A fused optimizer is one kernel already."""
        self.loss = torch.compile(self.eager_loss, fullgraph=True, dynamic=False)
        if not self.optimizer.defaults.get("fused"):
            self.update = torch.compile(self.optimizer.step, dynamic=False)

    def seconds(self, batches: Sequence[Tensor]) -> float:
        images, labels = self.data.images, self.data.labels
        began = time.perf_counter()
        for batch in batches:
            self.optimizer.zero_grad()
            self.loss(images.index_select(0, batch), labels.index_select(0, batch)).backward()  # type: ignore[no-untyped-call]
            self.update()
        if images.is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - began

    def step_seconds(self, at_least: float) -> float:
        """Repeats the first batch for so many seconds."""
        times: list[float] = []
        while sum(times) < at_least:
            times.append(self.seconds(self.data.batches[:1]))
        return statistics.fmean(times)


def fastest_settings(spec: Json, data: Data, precision: str) -> tuple[str, str]:
    has_convolution = any(layer["type"] == "conv2d" for layer in spec["layers"])
    layouts = list(LAYOUTS) if has_convolution else ["contiguous"]
    optimizers = [name for name in OPTIMIZERS if (name, spec["optimizer"]["type"]) != ("fused", "adadelta")]
    trainers = {each: Trainer(spec, data, *each, precision) for each in itertools.product(layouts, optimizers)}
    rounds = [
        {settings: trainer.step_seconds(TRIAL_SECONDS) for settings, trainer in trainers.items()}
        for _ in range(TRIAL_ROUNDS)
    ]
    # Noise and a cold start only ever add time.
    return min(trainers, key=lambda settings: min(times[settings] for times in rounds))


def build() -> str:
    blas = torch.__config__.show().partition("BLAS_INFO=")[2].partition(",")[0]
    return f"PyTorch {torch.__version__} (BLAS: {blas})"


def trial(args: argparse.Namespace) -> Json:
    if args.device != "cpu" and not torch.cuda.is_available():
        return {"problem": f"PyTorch {torch.__version__} finds no CUDA device"}
    return {
        "build": build(),
        "hardware": "CPU" if args.device == "cpu" else torch.cuda.get_device_name(args.device),
        "settings": fastest_settings(args.spec, Data(args.spec, args.device), args.precision),
    }


def warm_up(trainer: Trainer) -> None:
    batches = trainer.data.batches
    # A short last batch has kernels of its own to prepare, and an optimizer's first step differs from the rest.
    trainer.seconds(batches[:1])
    step_seconds = torch.tensor(trainer.seconds(batches[-1:]))
    if dist.is_initialized():
        # All ranks must take the same number of steps.
        dist.broadcast(step_seconds, 0)
    trainer.seconds(batches[:1] * int(WARM_UP_SECONDS / step_seconds))


def timed_epoch(trainer: Trainer) -> Json:
    seconds = trainer.seconds(trainer.data.batches)
    peak = memory.peak(resource.getrusage(resource.RUSAGE_SELF))
    figures = {"samples": len(trainer.data.labels), "train_seconds": seconds, "peak_bytes": peak}
    return {"type": "finished", "build": build(), **figures}


def compiled_epoch(trainer: Trainer) -> Json:
    """`generated_code` says that the cache on disk lacked something, so the peak memory includes the compiler's."""
    # These imports take seconds and memory, which the eager loop must not be charged with.
    from torch._dynamo.exc import TorchDynamoException
    from torch._dynamo.utils import counters

    trainer.compile()
    try:
        if not trainer.optimizer.defaults.get("fused"):
            # The optimizer compiles again in its second step, which would use up the time for warming.
            trainer.seconds(trainer.data.batches[:1])
        warm_up(trainer)
    except TorchDynamoException as error:
        return {"problem": f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"}
    with torch.compiler.set_stance("fail_on_recompile"):
        return timed_epoch(trainer) | {"generated_code": counters["inductor"]["fxgraph_cache_miss"] > 0}


def epoch(args: argparse.Namespace) -> Json:
    layout, optimizer = args.settings
    trainer = Trainer(args.spec, Data(args.spec, args.device), layout, optimizer, args.precision)
    if args.compile:
        return compiled_epoch(trainer)
    warm_up(trainer)
    return timed_epoch(trainer)


def set_up(args: argparse.Namespace) -> None:
    # The CPU engine flushes its optimizer's state too. Threads inherit the mode, so it comes first.
    torch.set_flush_denormal(True)
    torch.set_num_threads(max(1, args.threads // args.ranks))
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = args.precision != "float32"


def run_rank(rank: int, args: argparse.Namespace, store: str) -> None:
    set_up(args)
    # The first interface is the loopback, whose name depends on the system.
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    dist.init_process_group("gloo", store, world_size=args.ranks, rank=rank)
    result = epoch(args)
    if rank == 0:
        print(json.dumps(result), flush=True)
    dist.barrier()
    # Gloo's threads sometimes abort the process while the interpreter shuts down.
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spec", type=json.loads, help="as JSON text")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("float32", "tf32", "bf16"), default="float32")
    parser.add_argument("--settings", nargs=2, metavar=("LAYOUT", "OPTIMIZER"))
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--ranks", type=int, default=1, help="of DistributedDataParallel, which share the threads")
    args = parser.parse_args()
    if args.ranks > 1:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(run_rank, (args, Path(folder, "store").as_uri()), args.ranks)  # type: ignore[attr-defined, no-untyped-call]
    else:
        set_up(args)
        print(json.dumps(epoch(args) if args.settings else trial(args)))


if __name__ == "__main__":
    main()
