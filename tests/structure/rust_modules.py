"""Reads a Rust crate's modules, and finds the file that defines what each path names. Test code is left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))
SEGMENTS = {"identifier", "type_identifier", "crate", "self", "super"}
# These files gather their folder's items, so a re-export there is not an import.
INDEXES = {"lib.rs", "mod.rs"}

# The segments of a path, such as ("crate", "hub", "Hub"). A glob ends in "*".
RustPath = tuple[str, ...]


@dataclass(eq=False)
class Module:
    file: Path
    # Where the files of its children are.
    folder: Path
    parent: "Module | None" = None
    children: dict[str, "Module"] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    # The names that `use` brings in.
    bindings: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    # What it imports, and every path in its code.
    paths: set[RustPath] = field(default_factory=set)

    @property
    def root(self) -> "Module":
        return self.parent.root if self.parent else self

    def walk(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def read_crate(root_file: Path) -> Module:
    """Reads `lib.rs` or `main.rs`, and every module below it."""
    return read_file(Module(root_file, root_file.parent))


def read_file(module: Module) -> Module:
    return read_body(module, PARSER.parse(module.file.read_bytes()).root_node)


def text(node: Node | None) -> str:
    assert node and node.text
    return node.text.decode()


def read_body(module: Module, body: Node) -> Module:
    for node in without_tests(body):
        name = node.child_by_field_name("name")
        if node.type == "mod_item":
            module.children[text(name)] = read_child(module, text(name), node.child_by_field_name("body"))
            continue
        if name:
            module.items.add(text(name))
        elif node.type == "foreign_mod_item":
            read_body(module, node.children[-1])
            continue
        module.paths.update(paths_among(tokens(module, node)))
    return module


def read_child(parent: Module, name: str, inline_body: Node | None) -> Module:
    folder = parent.folder / name
    if inline_body:
        return read_body(Module(parent.file, folder, parent), inline_body)
    flat = folder.with_suffix(".rs")
    return read_file(Module(flat if flat.exists() else folder / "mod.rs", folder, parent))


def without_tests(node: Node) -> Iterator[Node]:
    """Yields the node's children, except comments and those under `#[cfg(test)]`."""
    is_test = False
    for child in node.children:
        if child.type == "attribute_item" and text(child).startswith(("#[cfg(test)", "#[cfg(all(test")):
            is_test = True
        elif not child.type.endswith("comment"):
            if not is_test:
                yield child
            is_test = is_test and child.type == "attribute_item"


def tokens(module: Module, node: Node) -> Iterator[Node]:
    """Yields the node's tokens, also those inside macros. A `use` among them goes to the module instead."""
    if node.type == "use_declaration":
        read_use(module, node)
    elif node.child_count == 0:
        yield node
    elif node.type != "visibility_modifier":
        for child in without_tests(node):
            yield from tokens(module, child)


def paths_among(tokens: Iterator[Node]) -> Iterator[RustPath]:
    path: RustPath = ()
    previous = ""
    for token in tokens:
        if token.type != "::" and previous != "::" and path:
            yield path
            path = ()
        # A method or a field is not looked up in the module, and neither is what follows `<T>::`.
        if token.type in SEGMENTS and (path or previous not in (".", "::")):
            path += (text(token),)
        previous = token.type
    if path:
        yield path


def read_use(module: Module, declaration: Node) -> None:
    is_gathered = declaration.children[0].type == "visibility_modifier" and module.file.name in INDEXES
    for name, path in use_tree(declaration.child_by_field_name("argument"), ()):
        if name == "*":
            module.globs.append(path[:-1])
        else:
            module.bindings[name] = path
        if not is_gathered:
            module.paths.add(path)


def use_tree(node: Node | None, prefix: RustPath) -> Iterator[tuple[str, RustPath]]:
    """Yields each name that a `use` binds, with its whole path."""
    assert node

    def extend(part: Node | None) -> RustPath:
        segments = tuple(filter(None, text(part).split("::")))
        return prefix if prefix and segments == ("self",) else prefix + segments

    if node.type == "use_list":
        for child in node.named_children:
            if not child.type.endswith("comment"):
                yield from use_tree(child, prefix)
    elif node.type == "scoped_use_list":
        yield from use_tree(node.child_by_field_name("list"), extend(node.child_by_field_name("path")))
    elif node.type == "use_as_clause":
        yield text(node.child_by_field_name("alias")), extend(node.child_by_field_name("path"))
    else:
        yield extend(node)[-1], extend(node)


# A module and a function can share a name, so each lookup says which of the two it wants. `seen` holds the lookups
# that are under way, since globs can lead back to where they began.
Seen = frozenset[tuple[Module, str]]


def find_module(scope: Module, path: RustPath, seen: Seen = frozenset()) -> Module | None:
    """Returns the module of this crate that the path names, if it names one."""
    if not path:
        return scope
    name = path[0]
    found = {"crate": scope.root, "self": scope, "super": scope.parent}.get(name) or scope.children.get(name)
    if not found and (scope, name) not in seen:
        candidates = (find_module(scope, origin, seen | {(scope, name)}) for origin in origins(scope, name))
        found = next(filter(None, candidates), None)
    return found and find_module(found, path[1:], seen)


def find_definition(scope: Module, path: RustPath, seen: Seen = frozenset()) -> Path | None:
    """Returns the file of this crate that defines the item which the path names or begins with."""
    while len(path) > 1 and (inner := find_module(scope, path[:1])):
        scope = inner
        path = path[1:]
    name = path[0]
    if name in scope.items:
        return scope.file
    if (scope, name) in seen:
        return None
    candidates = (find_definition(scope, origin, seen | {(scope, name)}) for origin in origins(scope, name))
    return next(filter(None, candidates), None)


def origins(scope: Module, name: str) -> list[RustPath]:
    """Returns the paths from which the name may have been imported."""
    return [scope.bindings[name]] if name in scope.bindings else [(*glob, name) for glob in scope.globs]


def imports(crate: Module) -> Iterator[tuple[Path, Path]]:
    """Yields each file together with each file whose items it names."""
    for module in crate.walk():
        for path in module.paths:
            if definition := find_definition(module, path):
                yield module.file, definition


def spelled_out(module: Module) -> Iterator[RustPath]:
    """Yields the module's paths and re-exports, with an imported first segment replaced by where it comes from."""
    yield from module.bindings.values()
    for path in module.paths:
        yield path
        for origin in origins(module, path[0]):
            yield origin + path[1:]
