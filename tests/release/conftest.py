"""Builds the working tree by every route, then deletes the checkouts and the target folder that the builds used."""

import os
import shlex
import shutil
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Release:
    binaries: dict[str, Path]
    archives: dict[str, Path]
    # What `cargo install` did without the wasm target, and whether it began on the page.
    refusal: subprocess.CompletedProcess
    began_page: bool
    # Compiled files of the page and of the ordinary release build that `./dev dist` wrote again.
    rebuilt: set[Path]


def run(command, env=None, check=True):
    print(f"\n{shlex.join(map(str, command))}", end=" ", flush=True)
    start = time.monotonic()
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    print(f"({time.monotonic() - start:.0f} s)", end=" ", flush=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def commit_working_tree(checkout):
    names = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in os.fsdecode(names).split("\0"):
        if (ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "Test"]):
        subprocess.run([*git, *step], cwd=checkout, check=True)


def hide_wasm_target(folder):
    """Returns the variables that select a rustc whose sysroot has only the host's libraries."""
    sysroot, host = subprocess.check_output(["rustc", "--print=sysroot", "--print=host-tuple"], text=True).splitlines()
    (folder / "lib/rustlib").mkdir(parents=True)
    (folder / "lib/rustlib" / host).symlink_to(Path(sysroot, "lib/rustlib", host))
    rustc = folder / "rustc"
    rustc.write_text(f'#!/bin/sh\nexec {shlex.join([f"{sysroot}/bin/rustc", "--sysroot", str(folder)])} "$@"\n')
    rustc.chmod(0o755)
    return {"RUSTC": str(rustc), "PATH": f"{folder}:{os.environ['PATH']}"}


def compiled_files(target):
    files = (file for folder in ("web", "release") for file in (target / folder).rglob("*"))
    return {(file, file.stat().st_mtime_ns) for file in files if file.suffix in (".rlib", ".wasm")}


def build_everything(checkout, target, out):
    env = {"CARGO_TARGET_DIR": str(target)}
    no_wasm = env | hide_wasm_target(out / "sysroot")
    binaries, archives = {}, {}

    def seed(name):
        """Saves compiling the dependencies, and only those."""
        if (known := target.parent / name).exists():
            subprocess.run(["cp", "-a", known, target], check=True)
        # Cargo never looks for changes in its own git checkouts, so it would take the project's crates as built.
        for fingerprint in list((target / name).glob("**/.fingerprint/*derby*")):
            shutil.rmtree(fingerprint)

    def install(route, options, env, check=True, source=None):
        source = source or ("--git", checkout.as_uri())
        command = ["cargo", "install", "--locked", *source, *options, "--root", out / route]
        binaries[route] = out / route / "bin/digit-derby"
        return run(command, env, check)

    def dist(route, options, env):
        archive = run([checkout / "dev", "dist", *options], env).stdout.splitlines()[-1]
        archives[route] = Path(shutil.copy(archive, out))
        (out / route).mkdir()
        subprocess.run(["tar", "-xzf", archive, "--strip-components=1", "-C", out / route], check=True)
        binaries[route] = out / route / "digit-derby"

    seed("release")
    seed("dist")
    refusal = install("refused", [], no_wasm, check=False)
    began_page = (target / "web").exists()
    install("headless install", ["--no-default-features"], no_wasm)
    dist("headless archive", ["--headless"], no_wasm)
    seed("web")
    install("install", [], env)
    install("named install", ["digit-derby"], env)
    install("checkout install", [], env, source=("--path", checkout / "worker-agent"))
    before = compiled_files(target)
    dist("archive", [], env)
    return Release(binaries, archives, refusal, began_page, {file for file, _ in compiled_files(target) - before})


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    name = f"derby-release-{uuid.uuid4().hex[:8]}"
    out = tmp_path_factory.mktemp("release")
    # Gigabytes, so beside the other builds and not in a /tmp that may be memory.
    checkout, target = out / name, Path(os.environ["CARGO_TARGET_DIR"], name)
    target.mkdir()
    try:
        commit_working_tree(checkout)
        return build_everything(checkout, target, out)
    finally:
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for folder in (checkout, target, *cargo_home.glob(f"git/*/{name}-*")):
            shutil.rmtree(folder)
