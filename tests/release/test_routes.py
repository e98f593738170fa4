"""Each route's binary, run from an empty folder with an empty home, and with its sources gone."""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WITH_PAGE = ["archive", "install", "named install", "checkout install"]
HEADLESS = ["headless archive", "headless install"]
ARCHIVES = ["archive", "headless archive"]
CLIENT = re.search(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.DOTALL)[1]


def alone(folder):
    return {"cwd": folder, "env": {"HOME": str(folder), "PATH": "/usr/bin:/bin", "DERBY_LOG": "error"}, "text": True}


def check_training(binary, folder):
    output = subprocess.check_output([binary, "train", "softmax", "--json"], timeout=300, **alone(folder))
    events = [json.loads(line) for line in output.splitlines()]
    score = [event for event in events if event["type"] == "evaluated"][-1]
    assert events[-1]["type"] == "finished"
    assert score["total"] == 10_000
    assert score["correct"] > 9_000


@contextmanager
def serving(binary, folder):
    """Yields the agent's link and process ID."""
    with subprocess.Popen([binary, "serve", "--port", "0"], stdout=subprocess.PIPE, **alone(folder)) as agent:
        try:
            link = agent.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:")
            yield link, agent.pid
        finally:
            agent.terminate()


def fetch(link, name):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(link.partition("#")[0] + name, timeout=60) as response:
        return response.read()


def fetch_named(link, text):
    """Fetches each file with a hashed name that the text quotes, and checks it against that hash."""
    files = {}
    for name, digest in re.findall(r'"(?:\./)?([\w-]+-([0-9a-f]{12})\.\w+)"', text):
        files[name] = fetch(link, name)
        assert hashlib.sha256(files[name]).hexdigest().startswith(digest), name
    return files


def check_agent(link, folder):
    command = [sys.executable, "-c", CLIENT, link, ROOT / "assets/presets/softmax.json"]
    output = subprocess.check_output(command, timeout=300, **alone(folder))
    assert output.splitlines()[-1].split()[1] == "finished"
    assert (folder / "weights.safetensors").stat().st_size > 784 * 10 * 4


@pytest.mark.parametrize("route", WITH_PAGE + HEADLESS)
def test_trains(release, route, tmp_path):
    check_training(release.binaries[route], tmp_path)


@pytest.mark.parametrize("route", WITH_PAGE + HEADLESS)
def test_its_agent_trains_for_a_client(release, route, tmp_path):
    with serving(release.binaries[route], tmp_path) as (link, _):
        check_agent(link, tmp_path)


@pytest.mark.parametrize("route", WITH_PAGE)
def test_serves_the_page_its_engines_and_mnist(release, route, tmp_path):
    with serving(release.binaries[route], tmp_path) as (link, _):
        page = fetch(link, "").decode()
        assert "<title>Digit Derby</title>" in page
        files = fetch_named(link, page)
        [manifest] = [body.decode() for name, body in files.items() if name.startswith("manifest-")]
        files |= fetch_named(link, manifest)
    modules = {name.split("-")[0] for name, body in files.items() if body.startswith(b"\0asm")}
    assert modules >= {"page", "cpu", "gpu", "burn"}
    first_image = gzip.decompress((ROOT / "assets/mnist/train-images-idx3-ubyte.gz").read_bytes())[16 : 16 + 784]
    assert first_image in gzip.decompress(files[json.loads(manifest)["train"][0]["url"]])


@pytest.mark.parametrize("route", HEADLESS)
def test_a_headless_agent_says_that_it_has_no_page(release, route, tmp_path):
    with serving(release.binaries[route], tmp_path) as (link, _), pytest.raises(urllib.error.HTTPError) as refusal:
        fetch(link, "")
    assert refusal.value.code == 404
    assert b"no page" in refusal.value.read()


def test_without_the_wasm_target_the_install_stops_with_the_cure(release):
    assert release.refusal.returncode != 0
    assert "rustup target add wasm32-unknown-unknown" in release.refusal.stderr
    assert "--no-default-features" in release.refusal.stderr
    assert not release.began_page
    assert not release.binaries["refused"].exists()


def test_dist_leaves_the_page_and_the_ordinary_build_as_they_are(release):
    assert release.rebuilt == set()


@pytest.mark.parametrize("route", ARCHIVES)
def test_the_archive_has_one_folder_with_the_manual_and_scripts(release, route):
    version = subprocess.check_output([release.binaries[route], "--version"], text=True).split()[1]
    with tarfile.open(release.archives[route]) as archive:
        members = archive.getmembers()
    [top] = {member.name.split("/")[0] for member in members}
    assert release.archives[route].name == f"{top}.tar.gz"
    assert top.startswith(f"digit-derby-{version}-")
    assert top.endswith("-headless") == (route in HEADLESS)
    assert {member.uid for member in members} == {0}
    folder = release.binaries[route].parent
    for pattern in ("README.md", "LICENSE", "assets/mnist/*.md", "docs/*.*", "scripts/jobs/*", "scripts/*.service"):
        files = list(ROOT.glob(pattern))
        assert files, pattern
        for file in files:
            assert (folder / file.relative_to(ROOT)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("file", "registration"),
    [
        ("_digit-derby", "#compdef digit-derby"),
        ("digit-derby.fish", "complete -c digit-derby"),
        ("digit-derby.ps1", "Register-ArgumentCompleter"),
    ],
)
def test_each_shell_has_its_own_completions(release, file, registration):
    assert registration in (release.binaries["archive"].parent / "completions" / file).read_text()


@pytest.mark.parametrize(("line", "offer"), [("digit-derby ser", "serve"), ("digit-derby serve --bi", "--bind")])
def test_bash_completes(release, line, offer):
    script = """
        source completions/digit-derby.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        function=$(complete -p digit-derby | sed 's/.*-F //; s/ .*//')
        "$function" digit-derby "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    folder = release.binaries["archive"].parent
    assert subprocess.check_output(["bash", "-c", script, "-", *line.split()], cwd=folder, text=True).split() == [offer]


@pytest.mark.parametrize("route", ARCHIVES)
def test_the_archive_needs_no_glibc_after_2_28_and_can_load_drivers(release, route):
    symbols = subprocess.check_output(["objdump", "--dynamic-syms", release.binaries[route]], text=True)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 28
    assert re.search(r"\*UND\*.* dlopen$", symbols, re.MULTILINE)


@pytest.mark.skipif("DERBY_TEST_GLIBC" not in os.environ, reason="glibc 2.28 comes from conda-forge")
@pytest.mark.parametrize("route", ARCHIVES)
def test_the_archive_runs_on_glibc_2_28(release, route, tmp_path):
    tools = Path(os.environ["DERBY_TEST_GLIBC"])
    [loader] = tools.glob("*/sysroot/lib64/ld-linux*")
    binary = shutil.copy(release.binaries[route], tmp_path)
    # Not `ld.so BINARY`, because the agent starts each run from its own executable.
    subprocess.run([tools / "bin/patchelf", "--set-interpreter", loader, binary], check=True)
    subprocess.run([tools / "bin/patchelf", "--force-rpath", "--set-rpath", loader.parent, binary], check=True)
    check_training(binary, tmp_path)
    with serving(binary, tmp_path) as (link, process):
        check_agent(link, tmp_path)
        mapped = Path(f"/proc/{process}/maps").read_text()
    assert set(re.findall(r"/(libc[-.][\w.]+)$", mapped, re.MULTILINE)) == {"libc-2.28.so"}
