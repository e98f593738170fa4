"""The check by which `./dev dist` refuses a binary, on small programs that each break one rule."""

import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GLIBC = tuple(map(int, platform.libc_ver()[1].split(".")))


@pytest.mark.parametrize(
    ("call", "flags", "complaint"),
    [
        pytest.param("gettid", [], "needs GLIBC_2.3", marks=pytest.mark.skipif(GLIBC < (2, 30), reason="no gettid")),
        ("getpid", ["-Wl,--no-as-needed", "-lgcc_s"], "needs libgcc_s.so.1"),
        ("getpid", ["-static", "-nostdlib", "-Wl,--entry=main,--defsym=getpid=main"], "neither NVML nor Vulkan"),
    ],
)
def test_refuses(call, flags, complaint, tmp_path):
    source = f"int {call}(void); int main(void) {{ return {call}(); }}"
    subprocess.run(["cc", "-x", "c", "-", *flags, "-o", tmp_path / "program"], input=source, text=True, check=True)
    script = 'set -euo pipefail; source scripts/setup.sh; source scripts/dist.sh; check_glibc "$0"'
    command = ["bash", "-c", script, tmp_path / "program"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert complaint in done.stderr
