"""One epoch of a spec in a plain eager PyTorch loop at its best. Prints one line of JSON.

The data is normalised and on the device beforehand, dropout is PyTorch's own, ReLU works in place, and the loss is
never read. Without --settings, it tries each memory format and optimizer implementation, and prints the fastest.
"""

import argparse
import itertools
import json
import resource
import statistics
import time
from collections.abc import Sequence

import memory
import reference
import torch
import torch.nn.functional as F
from reference import Json
from torch import Tensor, nn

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


class Trainer:
    def __init__(self, spec: Json, data: Data, layout: str, optimizer: str) -> None:
        self.data = data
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

    def seconds(self, batches: Sequence[Tensor]) -> float:
        images, labels = self.data.images, self.data.labels
        began = time.perf_counter()
        for batch in batches:
            self.optimizer.zero_grad()
            F.cross_entropy(self.model(images.index_select(0, batch)), labels.index_select(0, batch)).backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
        if images.is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - began

    def step_seconds(self, at_least: float) -> float:
        """Repeats the first batch for so many seconds."""
        times: list[float] = []
        while sum(times) < at_least:
            times.append(self.seconds(self.data.batches[:1]))
        return statistics.fmean(times)


def fastest_settings(spec: Json, data: Data) -> tuple[str, str]:
    has_convolution = any(layer["type"] == "conv2d" for layer in spec["layers"])
    layouts = list(LAYOUTS) if has_convolution else ["contiguous"]
    optimizers = [name for name in OPTIMIZERS if (name, spec["optimizer"]["type"]) != ("fused", "adadelta")]
    trainers = {settings: Trainer(spec, data, *settings) for settings in itertools.product(layouts, optimizers)}
    rounds = [
        {settings: trainer.step_seconds(TRIAL_SECONDS) for settings, trainer in trainers.items()}
        for _ in range(TRIAL_ROUNDS)
    ]
    # Noise and a cold start only ever add time.
    return min(trainers, key=lambda settings: min(times[settings] for times in rounds))


def build() -> str:
    blas = torch.__config__.show().partition("BLAS_INFO=")[2].partition(",")[0]
    return f"PyTorch {torch.__version__} (BLAS: {blas})"


def trial(spec: Json, device: str) -> Json:
    if device != "cpu" and not torch.cuda.is_available():
        return {"problem": f"PyTorch {torch.__version__} finds no CUDA device"}
    return {
        "build": build(),
        "hardware": "CPU" if device == "cpu" else torch.cuda.get_device_name(device),
        "settings": fastest_settings(spec, Data(spec, device)),
    }


def epoch(spec: Json, device: str, layout: str, optimizer: str) -> Json:
    data = Data(spec, device)
    trainer = Trainer(spec, data, layout, optimizer)
    # A short last batch has kernels of its own to prepare.
    trainer.seconds([data.batches[0], data.batches[-1]])
    trainer.step_seconds(WARM_UP_SECONDS)
    seconds = trainer.seconds(data.batches)
    peak = memory.peak(resource.getrusage(resource.RUSAGE_SELF))
    figures = {"samples": len(data.labels), "train_seconds": seconds, "peak_bytes": peak}
    return {"type": "finished", "build": build(), **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spec", type=json.loads, help="as JSON text")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--settings", nargs=2, metavar=("LAYOUT", "OPTIMIZER"))
    args = parser.parse_args()
    # The CPU engine flushes its optimizer's state too. Threads inherit the mode, so it comes first.
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    print(json.dumps(epoch(args.spec, args.device, *args.settings) if args.settings else trial(args.spec, args.device)))


if __name__ == "__main__":
    main()
