"""Takes PyTorch's own lock in PyTorch's own folder, as a build does. Fault: `endless-build`."""

import threading
from pathlib import Path

import standin_device
from torch.utils.cpp_extension import _get_build_directory
from torch.utils.file_baton import FileBaton

folder = Path(_get_build_directory("veda_pytorch._C", verbose=False))
lock = FileBaton(folder / "lock")
if not lock.try_acquire():
    lock.wait()
else:
    if not (folder / "library").exists():
        standin_device.note("build")
        if standin_device.FAULT == "endless-build":
            threading.Event().wait()
        (folder / "library").touch()
    lock.release()
