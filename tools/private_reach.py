"""Fails if a package of shiftcps uses another's private module or member.

Imports are resolved exactly. A private attribute counts as another package's when that package
defines one of its name and the user's own package does not.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

#: Public in spite of their underscore.
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE


def definitions(tree: ast.Module) -> Iterator[str]:
    """Yield the names of a module's functions, variables and own attributes."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                yield name


def attributes(node: ast.AST) -> list[str]:
    match node:
        case ast.Attribute(attr=name):
            return [name]
        case ast.Call(
            func=ast.Name(id="getattr" | "hasattr" | "setattr"),
            args=[_, ast.Constant(value=str(name)), *_],
        ):
            return [name]
    return []


def imports(node: ast.AST, folder: str) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, level=level, names=names):
            source = resolve_name("." * level + (module or ""), folder)
            return [f"{source}.{alias.name}" for alias in names]
    return []


def reaches(root: Path) -> Iterator[str]:
    """Describe each place under a top-level package where one part reaches into another."""
    trees = {path: ast.parse(path.read_bytes()) for path in sorted(root.rglob("*.py"))}
    packages = {path: path.relative_to(root).parts[0].removesuffix(".py") for path in trees}
    owners = defaultdict(set)
    for path, tree in trees.items():
        for name in filter(is_private, definitions(tree)):
            owners[name].add(packages[path])
    for path, tree in trees.items():
        folder = ".".join(path.parent.relative_to(root.parent).parts)
        for node in ast.walk(tree):
            for name in imports(node, folder):
                top, package, *rest = [*name.split("."), ""]
                if top == root.name and package != packages[path] and any(map(is_private, rest)):
                    yield f"{path}:{node.lineno}: imports {name}"
            for name in attributes(node):
                if owners[name] and packages[path] not in owners[name]:
                    yield f"{path}:{node.lineno}: uses {name} of {', '.join(sorted(owners[name]))}"


if __name__ == "__main__":
    sys.exit("\n".join(reaches(Path(sys.argv[1]))) or None)
