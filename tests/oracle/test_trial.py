"""The short run by which a device is checked has the oracle's figures."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
import reference

ROOT = Path(__file__).resolve().parents[2]


def test_the_known_losses_are_the_oracles(tmp_path):
    spec = json.loads((ROOT / "assets/trial.json").read_text())
    for prefix, count in [("train", spec["data"]["train_limit"]), ("t10k", spec["data"]["test_limit"])]:
        spread = np.arange(count * 784, dtype=np.uint32) * np.uint32(0x9E3779B9)
        pixels = ((spread ^ (spread >> 15)) * np.uint32(0x85EBCA6B) >> 24).astype(np.uint8)
        labels = bytes(sample % 10 for sample in range(count))
        (tmp_path / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels.tobytes()))
        (tmp_path / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels))
    known = re.search(r"KNOWN_LOSSES: .* = (\[.*\]);", (ROOT / "crates/training/src/trial.rs").read_text())[1]
    assert json.loads(known) == pytest.approx(reference.train(spec, tmp_path)["losses"], abs=1e-7)
