"""The manual's Python against the real agent, and the weights that it fetches against real PyTorch."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]


def python_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


CLIENTS = {"today": python_in("protocol.md"), "release_1": (ROOT / "tests/compatibility/wire_client.py").read_text()}


def test_the_manuals_client_is_clean_against_the_installed_types(derby, tmp_path):
    (client := tmp_path / "client.py").write_text(CLIENTS["today"])
    for tool in (["ruff", "check", "--config", ROOT / "pyproject.toml"], ["mypy", "--strict"]):
        done = subprocess.run([sys.executable, "-m", *tool, client], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("client", CLIENTS)
def test_the_manuals_client_trains_and_fetches_the_weights(derby, serve, tmp_path, client):
    spec = json.loads((ROOT / "tests/conformance/specs/softmax.json").read_text())
    spec["layers"].insert(1, {"type": "linear", "units": 200})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    command = [sys.executable, "-c", CLIENTS[client], serve().link, "spec.json"]
    output = subprocess.check_output(command, text=True, timeout=120)
    assert output.splitlines()[-1].split()[1] == "finished"
    model = reference.build(spec)
    model.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    images, labels = reference.load(reference.MNIST, "t10k", 500)
    correct = (model((images / 255 - 0.1307) / 0.3081).argmax(1) == labels).sum().item()
    assert correct == reference.train(spec)["evaluations"][-1]["correct"]


def test_the_examples_of_the_packages_page_run(derby, serve, tmp_path):
    (tmp_path / "agent.link").write_text(serve().link)
    names = {}
    exec(python_in("python.md"), names)  # noqa: S102
    assert list(names["results"]["state"]) == ["finished"] * 3
    assert names["results"]["accuracy"].max() > 0.8
    assert load_file("quick.safetensors").keys() == names["tensors"].keys()
