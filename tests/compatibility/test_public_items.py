"""The crates' public items against release 1's, as cargo-semver-checks sees them.

The tool compares no types, and takes an item that has become an alias or a re-export from another crate for a removal.
`program/` covers both, and `./dev test compatibility` compiles it first.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

HERE = Path(__file__).resolve().parent
ITEMS = HERE / "program/items"
# The Burn engine exists only in wasm builds, and the crates under web/ are the page's own.
CRATES = ["dataset", "engine_cpu", "engine_gpu", "engine_torch", "files", "lab", "protocol", "spec", "training"]
# The lints that a moved item sets off, and the text with which the program checks such an item.
MOVES = {
    "struct_missing": r"implements!\({name}\b",
    "enum_missing": r"variants!\({name}\b",
    "function_missing": r"\bfn {name}\b",
    "pub_module_level_const_missing": r"constant!\([\w:]+::{name}:",
}


class Finding(NamedTuple):
    lint: str
    text: str


def describe(workspace: Path, folder: Path) -> Path:
    """Writes rustdoc's JSON for each crate into the folder."""
    # The whole workspace gives the dependencies the features that clippy has checked them with.
    command = ["cargo", "doc", "--workspace", "--lib", "--no-deps"]
    subprocess.run(command, cwd=workspace, env=os.environ | {"RUSTDOC": str(HERE / "rustdoc-json")}, check=True)
    folder.mkdir(exist_ok=True)
    for crate in CRATES:
        shutil.move(Path(os.environ["CARGO_TARGET_DIR"], f"doc/derby_{crate}.json"), folder / f"{crate}.json")
    return folder


@pytest.fixture(scope="module")
def released() -> Path:
    source = Path(os.environ["DERBY_RELEASE_1_SOURCE"])
    # Each version of rustdoc has a format of its own.
    folder = source.with_name("rustdoc-" + subprocess.check_output(["rustdoc", "--version"], text=True).split()[1])
    return folder if (folder / f"{CRATES[-1]}.json").exists() else describe(source, folder)


@pytest.fixture(scope="module")
def today(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return describe(HERE.parents[1], tmp_path_factory.mktemp("rustdoc"))


def compare(old: Path, new: Path) -> list[Finding]:
    """Returns the changes that would need a new major version."""
    command = [os.environ["DERBY_TEST_SEMVER_CHECKS"], "semver-checks", "--release-type=minor", "--color=never"]
    files = [f"--baseline-rustdoc={old}", f"--current-rustdoc={new}"]
    done = subprocess.run([*command, *files], capture_output=True, text=True, check=False)
    failures = re.findall(
        r"^--- failure (\w+):.*?^Failed in:\n((?:  [^\n]*\n)+)", done.stdout, re.MULTILINE | re.DOTALL
    )
    findings = [Finding(lint, line.strip()) for lint, lines in failures for line in lines.splitlines()]
    # A crash, or a failure that the pattern has missed, must not pass for an empty list.
    assert len(failures) == done.stdout.count("--- failure"), done.stdout
    assert bool(findings) == bool(done.returncode), done.stdout + done.stderr
    return findings


def is_covered_by_the_program(crate: str, finding: Finding) -> bool:
    """Whether this is a missing item that the program names. Since that compiles, the item has only moved."""
    item = re.search(rf"derby_{crate}::(?:\w+::)*(\w+)|^(\w+) in file", finding.text)
    if finding.lint not in MOVES or not item:
        return False
    return bool(re.search(MOVES[finding.lint].format(name=item[1] or item[2]), (ITEMS / f"{crate}.rs").read_text()))


@pytest.mark.parametrize("crate", CRATES)
def test_release_1s_public_items_are_kept(released: Path, today: Path, crate: str) -> None:
    findings = compare(released / f"{crate}.json", today / f"{crate}.json")
    broken = [": ".join(finding) for finding in findings if not is_covered_by_the_program(crate, finding)]
    assert not broken, "\n".join(broken)


def test_only_findings_that_the_program_covers_are_allowed(released: Path, tmp_path: Path) -> None:
    description = json.loads((released / "training.json").read_text())
    for item in description["index"].values():
        if item["name"] in ("Trial", "Pause"):
            item["name"] += "Renamed"
        elif item["inner"].get("use", {}).get("name") == "Trial":
            item["inner"]["use"]["name"] += "Renamed"
    (tmp_path / "renamed.json").write_text(json.dumps(description))

    def verdicts(old: Path, new: Path) -> dict[str, bool]:
        return {finding.lint: is_covered_by_the_program("training", finding) for finding in compare(old, new)}

    files = released / "training.json", tmp_path / "renamed.json"
    assert verdicts(*files) == {"struct_missing": True, "enum_variant_missing": False}
    assert verdicts(*reversed(files)) == {"struct_missing": False, "enum_variant_missing": False}
