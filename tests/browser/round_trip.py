"""Writes a checkpoint for the page to load, and checks the files that the page exports from it.

round_trip.py write|check FOLDER
"""

import runpy
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

# isort: split
# It comes second, since it would load the system's libstdc++, which may be too old for PyTorch.
import onnxruntime

task, folder = sys.argv[1], Path(sys.argv[2])
torch.manual_seed(0)
net = torch.nn.Linear(784, 10).half()
if task == "write":
    torch.save({"epoch": 1, "state_dict": net.state_dict(prefix="module.fc1.")}, folder / "checkpoint.pt")
else:
    images = torch.rand(3, 1, 28, 28)
    [logits] = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"images": images.numpy()})
    expected = net.float()((images.flatten(1) - 0.1307) / 0.3081)
    torch.testing.assert_close(torch.from_numpy(logits), expected, rtol=1e-4, atol=1e-4)
    # The spec's learning rate is 0, so the script saves what it has loaded.
    sys.argv[1:] = ["assets/mnist"]
    runpy.run_path(str(folder / "train.py"), run_name="__main__")
    assert torch.equal(load_file(folder / "train.py.trained.safetensors")["1.weight"], net.weight)
    print("Both exports hold the checkpoint's net")
