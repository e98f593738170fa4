"""Holds scripts from "Copy as PyTorch" to the oracle. `crates/export/tests` runs it.

    exported.py SCRIPT...    each SCRIPT has its spec beside it, as JSON

A script's random numbers are PyTorch's own. So it gets the oracle's first weights through --init, and the oracle's
sample order, windows and dropout masks in place of its own. All else runs as it was written.
"""

import contextlib
import io
import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import reference
import torch
from reference import Json, Part
from safetensors.torch import save_file
from torch import Tensor, nn

TOLERANCE = 5e-5


def write_set(folder: Path, form: str, parts: list[Part]) -> Path:
    (images, labels), (test_images, test_labels) = parts
    folder.mkdir()
    if form.startswith("npz"):
        axes = (0, 2, 3, 1) if form == "npz-last" else (0, 1, 2, 3)
        x_train, x_test = (part.permute(axes).numpy() for part in (images, test_images))
        np.savez(folder / "set.npz", x_train=x_train, y_train=labels, x_test=x_test, y_test=test_labels)
        return folder / "set.npz"
    files = {"data_batch_1": (images[:9], labels[:9]), "data_batch_2": (images[9:], labels[9:]), "test_batch": parts[1]}
    for name, (pixels, fine) in ({"train": parts[0], "test": parts[1]} if form == "cifar-100" else files).items():
        coarse = [torch.zeros(len(fine), 1)] * (form == "cifar-100")
        records = torch.cat([*coarse, fine[:, None], pixels.flatten(1)], 1)
        (folder / f"{name}.bin").write_bytes(records.to(torch.uint8).numpy().tobytes())
    return folder


def with_oracles_dropout(model: nn.Module, oracle: nn.Module) -> nn.Module:
    def count_step(module: Any, *_: object) -> None:
        module.step += module.training

    for path, dropout in oracle.named_modules():
        if isinstance(dropout, reference.Dropout):
            own: Any = model.get_submodule(path)
            assert (type(own), own.p) == (nn.Dropout2d if dropout.whole_channels else nn.Dropout, dropout.p)
            dropout.register_forward_hook(count_step)
            model.set_submodule(path, dropout)
    return model


def run_script(path: Path, spec: Json, parts: list[Part], data: Path) -> list[float]:
    """Returns each epoch's last training loss, and its test loss."""
    seed, count = spec.get("seed", 0), len(parts[0][1])
    oracle = reference.build(spec, reference.views(spec.get("augment", {}), parts[1][0]).shape[1:])
    save_file(reference.tensors(oracle), path.with_suffix(".safetensors"))

    def shuffled(epoch: int) -> tuple[Tensor, Tensor]:
        randoms = reference.draws(reference.key(seed, reference.AUGMENT, epoch), 3 * count)
        return reference.order(seed, epoch, count), torch.from_numpy(randoms.reshape(-1, 3) / 2**32)

    script: Json = {"__name__": "exported"}
    exec(path.read_text(encoding="ascii"), script)  # noqa: S102 (running it is the test)
    make_model = script["make_model"]
    script.update(shuffled=shuffled, make_model=lambda: with_oracles_dropout(make_model(), oracle))
    sys.argv[1:] = [str(data), "--init", str(path.with_suffix(".safetensors"))]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        script["main"]()
    return [float(loss) for loss in re.findall(r"loss ([\d.]+)", printed.getvalue())]


def check(path: Path) -> None:
    spec = json.loads(path.with_suffix(".json").read_text())
    spec.pop("eval_every", None)
    if source := spec.get("data", {}).get("source"):
        parts = [reference.made_up(source, part) for part in (0, 1)]
        data = write_set(path.with_suffix(""), spec["name"], parts)
    else:
        parts, data = reference.parts_of(spec), reference.MNIST
    run = reference.train(spec, parts=parts)
    expected = [loss for at in run["evaluations"] for loss in (run["losses"][at["step"] - 1], at["loss"])]
    losses = run_script(path, spec, parts, data)
    for got, wanted in zip(losses, expected, strict=True):
        assert abs(got - wanted) <= TOLERANCE * max(1, wanted), f"{spec['name']}: {losses}, expected {expected}"
    print(f"{spec['name']}: ok")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        check(Path(argument))
