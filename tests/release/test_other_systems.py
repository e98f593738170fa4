"""Builds for Arm Linux and runs that under qemu-user, and type-checks for Windows and macOS.

These tests need none of the release suite's other builds, and `./dev test systems` runs them alone.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/conformance"
ARM = "aarch64-unknown-linux-gnu"
HEADLESS = ["--locked", "--package", "digit-derby", "--no-default-features"]

# How binfmt_misc knows a program for 64-bit Arm: by the ELF header's first bytes, and its machine at byte 18.
ARM_MAGIC = r"\x7fELF\x02\x01" + r"\x00" * 12 + r"\xb7\x00"
ARM_MASK = r"\xff" * 6 + r"\x00" * 12 + r"\xff\xff"

# Every run is a child process, which qemu alone cannot start. So the kernel must hand Arm programs to it. Since Linux
# 6.7 a user namespace can have a table of its own for that, which leaves the system's as it is.
WITH_QEMU = rf"""
set -e
table=/proc/sys/fs/binfmt_misc
if [ ! -e $table/qemu-aarch64 ]; then
  mount -t binfmt_misc none $table || {{ echo "This needs Linux 6.7, or Debian's qemu-user-binfmt." >&2; exit 1; }}
  printf %s ':arm:M::{ARM_MAGIC}:{ARM_MASK}:'"$(command -v qemu-aarch64):" >$table/register
fi
exec "$@"
"""

# A type check links nothing, but the libraries' build scripts still compile their C, for which this machine lacks
# the other system's headers. This takes the place of the compiler and the archiver, and leaves their outputs empty.
NO_C = """#!/bin/sh
for word; do
  case $word in -Fo* | -out:*) word=${word#-Fo} word=${word#-out:} ;; esac
  case $word in *.o | *.obj | *.a | *.lib) [ -e "$word" ] || : >"$word" ;; esac
done
"""


def cargo(target: str, *command: str, **variables: str) -> list[dict[str, Any]]:
    """Runs cargo or cargo-zigbuild for a target, and returns its messages. Any warning fails it."""
    rust = Path(os.environ["DERBY_TEST_CROSS_RUST"])
    variables["PATH"] = os.pathsep.join([str(rust / "bin"), os.environ["DERBY_TEST_ZIG"], os.environ["PATH"]])
    variables["CARGO_TARGET_DIR"] = str(Path(os.environ["CARGO_TARGET_DIR"], "systems"))
    variables |= {"CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "false"}
    # Only to compile a standard library from source. It is set for each target, since a change of it rebuilds much.
    variables["RUSTC_BOOTSTRAP"] = "1"
    if not (rust / "lib/rustlib" / target.partition(".")[0]).is_dir():
        variables["CARGO_UNSTABLE_BUILD_STD"] = "std"
    options = ["--target", target, "--message-format=json"]
    env = os.environ | variables
    done = subprocess.run([*command, *options], cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    remarks = [message["message"]["rendered"] for message in messages if message["reason"] == "compiler-message"]
    assert done.returncode == 0 and not remarks, "".join(remarks) or done.stderr[-6000:]
    return messages


def build_for_arm(*arguments: str) -> str:
    """Builds one program as `./dev dist` does, with Zig and for an old glibc, and returns its path."""
    messages = cargo(f"{ARM}.2.28", "cargo-zigbuild", *arguments)
    [program] = [message["executable"] for message in messages if message.get("executable")]
    return str(program)


def with_qemu(*command: str | Path) -> list[str | Path]:
    namespaces = ["unshare", "--user", "--map-root-user", "--mount"]
    return [*namespaces, "env", "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu", "sh", "-c", WITH_QEMU, "sh", *command]


def output_of(command: list[str | Path], folder: Path = ROOT) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3600, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def arm() -> str:
    return build_for_arm("zigbuild", *HEADLESS)


@pytest.fixture
def arm_agent(arm: str, tmp_path: Path) -> Iterator[str]:
    """The link of an agent on Arm, with TLS, since that is assembly of each processor's own."""
    command = with_qemu(arm, "serve", "--port", "0", "--tls", "--state-dir", tmp_path / "state")
    env = os.environ | {"DERBY_PYTHON": "no-such-python"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as agent:
        assert agent.stdout
        try:
            yield agent.stdout.readline().strip()
        finally:
            agent.terminate()


def test_the_arm_binary_would_pass_the_archives_check(arm: str) -> None:
    assert "AArch64" in output_of(["readelf", "--file-header", arm])
    output_of(
        ["bash", "-c", 'set -euo pipefail; source scripts/setup.sh; source scripts/dist.sh; check_glibc "$0"', arm]
    )


@pytest.mark.parametrize("case", sorted(spec.stem for spec in (CASES / "specs").glob("*.json")))
def test_arm_conforms(arm: str, case: str) -> None:
    train = [arm, "train", "{}", "--device", "cpu", "--threads", "2", "--json"]
    output_of(with_qemu(sys.executable, CASES / "conform.py", "--only", case, "--", *train))


def test_an_arm_agent_trains_with_neon(arm: str, arm_agent: str, tmp_path: Path) -> None:
    spec = CASES / "specs/crop-pad-flip.json"
    race = with_qemu(arm, "race", spec, "--agent", f"arm={arm_agent}", "--lane", "arm/cpu", "--json")
    events = [json.loads(line) for line in output_of(race, tmp_path).splitlines()]
    assert events[0]["device"]["detail"].startswith("NEON, ")
    assert events[-1]["type"] == "finished"


def test_both_methods_of_the_cpu_engine_agree_on_arm() -> None:
    """A case gets the method that suits its net. The engine's own tests also give one net to both methods, and compare them."""
    program = build_for_arm("test", "--no-run", "--lib", *HEADLESS, "--package", "derby-engine-cpu")
    # The others repeat the cases or are about threads, and take long under qemu.
    results = output_of(with_qemu(program, "tests::methods", "tests::edges", "kernels::"), ROOT / "crates/engine-cpu")
    assert any("both_methods_agree" in line and line.endswith(" ok") for line in results.splitlines()), results


@pytest.mark.parametrize("target", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
def test_type_checks(target: str) -> None:
    # In a fixed place, since another compiler's path would have the build scripts run again.
    no_c = Path(os.environ["CARGO_TARGET_DIR"], "systems/no-c")
    no_c.parent.mkdir(parents=True, exist_ok=True)
    no_c.write_text(NO_C)
    no_c.chmod(0o755)
    tools = {f"{tool}_{target.replace('-', '_')}": str(no_c) for tool in ("CC", "AR")}
    messages = cargo(target, "cargo", "check", *HEADLESS, **tools)
    [checked] = [message for message in messages if message.get("target", {}).get("kind") == ["bin"]]
    assert target in checked["filenames"][0]
