"""The checker itself, on small made-up checkouts."""

from pathlib import Path

import imports
import pytest
import rust_modules

CRATE = "crates/sample/src"
PACKAGE = "crates/engine-torch/python/derby_torch"


def write(folder: Path, files: dict[str, str]) -> None:
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def circles(checkout: Path, folder: str, files: dict[str, str]) -> list[str]:
    """Returns the members of each circle among the files."""
    write(checkout / folder, files)
    found = imports.circles(imports.all_imports(checkout))
    return [" ".join(member.relative_to(folder).as_posix() for member in circle.members) for circle in found]


@pytest.mark.parametrize(
    ("source", "is_import"),
    [
        ("use crate::a::A;", True),
        ("use super::a::{self as first}; fn f(_: first::A) {}", True),
        ("use crate::{a::{A as First, make}, b};", True),
        ("use crate::Exported;", True),
        ("use crate::*; fn f(_: Exported) {}", True),
        ("use crate::a::*; fn f() { make(); }", True),
        ("fn f() { use crate::a; a::make(); }", True),
        ('fn f() { println!("{}", crate::a::A::NAME); }', True),
        ("mod inner { use super::super::a::A; }", True),
        ("pub use crate::a::A;", True),
        ("use crate::*; fn f(a: u8) { a.make(); }", False),
        ('/// See [crate::a::A].\nconst NAME: &str = "crate::a::A";', False),
        ("#[cfg(test)] mod tests { use crate::a::A; }", False),
        ("#[cfg(test)] #[allow(unused)] use crate::a::A;", False),
        ("#[cfg(test)] mod tests; use crate::a::A;", True),
        ("use other_crate::a::A;", False),
    ],
)
def test_each_way_of_naming_a_rust_item_closes_a_circle(tmp_path: Path, source: str, is_import: bool) -> None:
    files = {
        "lib.rs": "mod a; mod b; pub use self::a::A as Exported; pub use b::*;",
        "a.rs": "pub struct A(crate::B); pub fn make() {}",
        "b.rs": f"{source}\npub struct B;",
    }
    assert circles(tmp_path, CRATE, files) == (["a.rs b.rs"] if is_import else [])


@pytest.mark.parametrize(("body", "expected"), [("", []), ("fn f() { child(); }", ["child.rs lib.rs"])])
def test_a_parent_is_in_a_circle_once_it_uses_its_child(tmp_path: Path, body: str, expected: list[str]) -> None:
    files = {
        "lib.rs": f"mod child; pub use child::child; pub struct Shared; {body}",
        "child.rs": "pub fn child() -> super::Shared {}",
    }
    assert circles(tmp_path, CRATE, files) == expected


def test_folders_can_be_in_a_circle_while_no_file_is(tmp_path: Path) -> None:
    files = {
        "lib.rs": "mod left; mod right;",
        "left/mod.rs": "mod high; mod low; pub use low::Low;",
        "left/high.rs": "use crate::right::Middle;",
        "left/low.rs": "pub struct Low;",
        "right/mod.rs": "pub struct Middle(crate::left::Low);",
    }
    assert circles(tmp_path, CRATE, files) == ["left right"]


@pytest.mark.parametrize("source", ["from . import a", "def f():\n from .a import A", "import derby_torch.a"])
def test_a_python_circle_is_found(tmp_path: Path, source: str) -> None:
    files = {"__init__.py": "", "a.py": "from .b import B", "b.py": source, "c.py": "from . import a"}
    assert circles(tmp_path, PACKAGE, files) == ["a.py b.py"]


@pytest.mark.parametrize("source", ['import { a } from "../a.js";', 'export * from "../a.js";'])
def test_a_javascript_circle_is_found(tmp_path: Path, source: str) -> None:
    files = {"a.js": 'import "./inner/b.js";', "inner/b.js": source}
    assert circles(tmp_path, "web/js", files) == ["a.js inner", "a.js inner/b.js"]


@pytest.mark.parametrize("source", ["use spec::Layer as L;", "use spec::*; type L = Layer;", "type L = spec::Layer;"])
def test_another_crates_item_is_spelled_out(tmp_path: Path, source: str) -> None:
    write(tmp_path, {"lib.rs": source})
    assert ("spec", "Layer") in set(rust_modules.spelled_out(rust_modules.read_crate(tmp_path / "lib.rs")))
