"""The package as pip installs it from the checkout, and real agents for it."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder that pip has put the package in. Its dependencies and its build tool are the tests' own."""
    folder = tmp_path_factory.mktemp("site-packages")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder, ROOT], check=True)
    return folder


@pytest.fixture
def derby(installed, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("digit_derby")


class Server:
    """A `digit-derby serve` with only its CPU, and PyTorch on that if it is given a `python`."""

    def __init__(self, folder, options, python):
        self.python = python
        self.folder = folder
        self.options = options
        self.start(0)

    def start(self, port):
        command = [os.environ["DERBY_BINARY"], "serve", "--port", str(port), "--state-dir", self.folder, *self.options]
        environment = {**os.environ, "DERBY_PYTHON": self.python, "CUDA_VISIBLE_DEVICES": "", "WGPU_BACKEND": "noop"}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        self.link = self.process.stdout.readline().strip()

    def stop(self):
        self.process.terminate()
        self.process.communicate()


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*options, python="no-such-python"):
        servers.append(Server(tmp_path / f"agent-{len(servers)}", options, python))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
