"""The GPU engine's shaders, in the languages of systems that the tests do not run on."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_naga_translates_every_shader_to_msl_hlsl_and_spirv():
    command = ["cargo", "test", "--locked", "--package", "derby-engine-gpu", "--features", "translation", "--lib"]
    done = subprocess.run([*command, "tests::translation"], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and re.search(r"ok\. [1-9]\d* passed", done.stdout), done.stdout + done.stderr
