"""The forms of the plain PyTorch loop that the engines are measured against."""

import dataclasses
import functools
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import runs
from runs import Run
from workloads import Json

HERE = Path(__file__).resolve().parent
# glibc gives each large tensor back to the system, and then pays for fresh pages. `torch-cpu` turns that off too.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


@dataclasses.dataclass(frozen=True)
class PyTorch:
    """The loop on one spec, with the given memory format and optimizer, or else with those that win a trial."""

    spec: Json
    threads: int
    given_settings: tuple[str, str] | None = None
    device: str = "cpu"
    precision: str = "float32"
    python: str = sys.executable

    @functools.cached_property
    def trial(self) -> Json:
        return self._run().events[-1]

    @property
    def settings(self) -> tuple[str, ...]:
        return self.given_settings or tuple(self.trial["settings"])

    def eager(self) -> Run:
        return self._run("--settings", *self.settings)

    def tuned(self) -> Run:
        """The eager loop, with an allocator that trades memory for speed."""
        return self._run("--settings", *self.settings, variables=KEEP_FREED_MEMORY)

    def data_parallel(self, ranks: int) -> Run:
        """The tuned loop under DistributedDataParallel. Its ranks split the batch and the threads."""
        return self._run("--settings", *self.settings, "--ranks", str(ranks), variables=KEEP_FREED_MEMORY)

    def compiled(self) -> Run:
        """The loop under torch.compile, in a process that finds its code on disk, so that the compiler costs it nothing."""
        target = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[1] / "target"))
        cache = {"TORCHINDUCTOR_CACHE_DIR": os.environ.get("TORCHINDUCTOR_CACHE_DIR", str(target / "torch-compile"))}
        flags = ("--settings", *self.settings, "--compile")
        result = self._run(*flags, variables=cache)
        if result.events[-1].get("generated_code"):
            result = self._run(*flags, variables=cache)
        # The loop's own figure leaves out the C++ compiler, which PyTorch also starts to probe the processor.
        return dataclasses.replace(result, peak_bytes=result.events[-1].get("peak_bytes", 0))

    def _run(self, *flags: str, variables: Mapping[str, str] | None = None) -> Run:
        command = [self.python, str(HERE / "pytorch_loop.py"), json.dumps(self.spec), "--threads", str(self.threads)]
        path = os.pathsep.join(filter(None, [str(HERE.parent / "oracle"), os.environ.get("PYTHONPATH")]))
        return runs.run(
            [*command, "--device", self.device, "--precision", self.precision, *flags],
            {"PYTHONPATH": path, **(variables or {})},
        )
