"""The manual's Python client against the real agent, and the weights that it fetches against real PyTorch."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import reference
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
CLIENT = re.search(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.DOTALL)[1]


def test_the_manuals_client_is_short_and_clean(tmp_path):
    assert len(CLIENT.splitlines()) <= 30
    (client := tmp_path / "client.py").write_text(CLIENT)
    for tool in (["ruff", "check", "--config", ROOT / "pyproject.toml"], ["mypy", "--strict"]):
        done = subprocess.run([sys.executable, "-m", *tool, client], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout


def test_the_manuals_client_trains_and_fetches_the_weights(tmp_path):
    spec = json.loads((ROOT / "tests/conformance/specs/softmax.json").read_text())
    spec["layers"].insert(1, {"type": "linear", "units": 200})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    serve = [os.environ["DERBY_BINARY"], "serve", "--port", "0", "--state-dir", tmp_path]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as agent:
        try:
            command = [sys.executable, "-c", CLIENT, agent.stdout.readline().strip(), "spec.json"]
            output = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)
        finally:
            agent.terminate()
    assert output.splitlines()[-1].split()[1] == "finished"
    model = reference.build(spec)
    model.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    images, labels = reference.load(reference.MNIST, "t10k", 500)
    correct = (model((images / 255 - 0.1307) / 0.3081).argmax(1) == labels).sum().item()
    assert correct == reference.train(spec)["evaluations"][-1]["correct"]
