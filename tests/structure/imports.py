"""Lists the import circles between files and between folders, in every Rust crate, the Python package and web/js.

    python tests/structure/imports.py [CHECKOUT]

Only paths count. A call to a method that another file's `impl` defines is no import.
"""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import networkx
import rust_modules
import tree_sitter_javascript
from tree_sitter import Language, Parser

ROOT = Path(__file__).resolve().parents[2]
JAVASCRIPT = Parser(Language(tree_sitter_javascript.language()))

# The importing file, and the imported one.
Import = tuple[Path, Path]


def rust_imports(checkout: Path) -> Iterator[Import]:
    for crates in ("crates/*", "web/*", "worker-agent"):
        for name in ("lib.rs", "main.rs"):
            for root_file in checkout.glob(f"{crates}/src/{name}"):
                yield from rust_modules.imports(rust_modules.read_crate(root_file))


def python_imports(package: Path) -> Iterator[Import]:
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                base = file.parents[node.level - 1] if node.level else package.parent
                named = [base.joinpath(*(node.module or "").split("."), alias.name) for alias in node.names]
            elif isinstance(node, ast.Import):
                named = [package.parent.joinpath(*alias.name.split(".")) for alias in node.names]
            else:
                continue
            for name in named:
                # The name is a module, or else an item of the module before it.
                files = (f for module in (name, name.parent) for f in (module / "__init__.py", Path(f"{module}.py")))
                if imported := next(filter(Path.is_file, files), None):
                    yield file, imported


def javascript_imports(folder: Path) -> Iterator[Import]:
    for file in folder.rglob("*.js"):
        for statement in JAVASCRIPT.parse(file.read_bytes()).root_node.children:
            if source := statement.child_by_field_name("source"):
                yield file, (file.parent / rust_modules.text(source)[1:-1]).resolve()


def all_imports(checkout: Path) -> set[Import]:
    """Returns every import between two files, by their paths in the checkout."""
    checkout = checkout.resolve()
    found = [
        *rust_imports(checkout),
        *python_imports(checkout / "crates/engine-torch/python/derby_torch"),
        *javascript_imports(checkout / "web/js"),
    ]
    return {(a.relative_to(checkout), b.relative_to(checkout)) for a, b in found if a != b}


@dataclass
class Circle:
    """Files or folders of which each leads to every other."""

    members: list[Path]
    # The imports that make one of the shortest ways round.
    example: list[Import]

    def __str__(self) -> str:
        folder = Path(os.path.commonpath(self.members))
        names = (f"{member.relative_to(folder)}{'' if member.suffix else '/'}" for member in self.members)
        steps = (f"\n    {a.relative_to(folder)} imports {b.relative_to(folder)}" for a, b in self.example)
        return f"{folder}: {', '.join(names)}{''.join(steps)}"


def siblings(a: Path, b: Path) -> Import:
    """Returns the two entries of one folder that are or hold the two files."""
    depth = len(Path(os.path.commonpath([a, b])).parts) + 1
    return Path(*a.parts[:depth]), Path(*b.parts[:depth])


def circles_among(arrows: dict[Import, Import]) -> Iterator[Circle]:
    """Takes arrows, each with an import that it stands for."""
    graph = networkx.DiGraph(list(arrows))
    for members in networkx.strongly_connected_components(graph):
        if len(members) > 1:
            rounds = ([a, *networkx.shortest_path(graph, b, a)] for a, b in sorted(graph.subgraph(members).edges))
            shortest = min(rounds, key=len)
            yield Circle(sorted(members), [arrows[step] for step in networkx.utils.pairwise(shortest)])


def circles(imports: Iterable[Import]) -> list[Circle]:
    ordered = sorted(imports)
    of_files = circles_among({pair: pair for pair in ordered})
    of_entries = circles_among({siblings(*pair): pair for pair in ordered})
    of_folders = (circle for circle in of_entries if not all(member.suffix for member in circle.members))
    return sorted([*of_files, *of_folders], key=str)


if __name__ == "__main__":
    found = circles(all_imports(Path(sys.argv[1]) if sys.argv[1:] else ROOT))
    print(*found, f"{len(found)} import circles", sep="\n")
    sys.exit(bool(found))
