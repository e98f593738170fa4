"""The repository's import rules."""

from collections.abc import Iterator
from pathlib import Path

import imports
import pytest
import rust_modules

# The binary's folders. Each may import only from those after it.
FOLDERS = ["commands", "agent", "client", "host"]
BINARY = Path("worker-agent/src")
ENGINES = sorted(folder.name for folder in (imports.ROOT / "crates").glob("engine-*"))


@pytest.fixture(scope="module")
def all_imports() -> set[imports.Import]:
    return imports.all_imports(imports.ROOT)


def named_paths(root_file: Path) -> Iterator[tuple[Path, rust_modules.RustPath]]:
    """Yields each path that a crate names, with the file that names it."""
    for module in rust_modules.read_crate(imports.ROOT / root_file).walk():
        for path in rust_modules.spelled_out(module):
            yield module.file.relative_to(imports.ROOT), path


def folder_of(file: Path) -> str:
    return file.relative_to(BINARY).parts[0]


def test_there_is_no_import_circle(all_imports: set[imports.Import]) -> None:
    circles = imports.circles(all_imports)
    assert not circles, "\n".join(map(str, circles))


def test_the_binarys_folders_import_only_downwards(all_imports: set[imports.Import]) -> None:
    inside = sorted((a, b) for a, b in all_imports if a.is_relative_to(BINARY))
    order = ["main.rs", *FOLDERS]
    assert {folder_of(file) for pair in inside for file in pair} == set(order)
    assert [f"{a} imports {b}" for a, b in inside if order.index(folder_of(a)) > order.index(folder_of(b))] == []


def test_only_the_commands_know_clap() -> None:
    files = {file for file, path in named_paths(BINARY / "main.rs") if path[0] in ("clap", "clap_complete")}
    assert files, "no use of clap was found at all"
    assert sorted(str(file) for file in files if folder_of(file) not in ("main.rs", "commands")) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_no_engine_names_the_specs_layers(engine: str) -> None:
    named = {
        (file, path) for file, path in named_paths(Path("crates", engine, "src/lib.rs")) if path[0] == "derby_spec"
    }
    assert named, "no use of derby_spec was found at all"
    assert sorted({str(file) for file, path in named if {"Layer", "LayerKind"} & set(path)}) == []
