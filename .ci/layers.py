"""Fails if a module imports from a later layer, if modules import each other in a circle, or if a layer
uses what it must not. Tests are exempt from the first two rules.

Usage: layers.py [ROOT]
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may import from those before it.
LAYERS = [
    "error",
    "files",
    "pixels",
    "runtime",
    "stages",
    "engine",
    "io",
    "splat",
    "batch",
    "monitor",
    "fuzzing",
    "bin",
]

Module = tuple[str, ...]


def without_comments_and_tests(source: str) -> str:
    source = re.sub(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|//[^\n]*', "", source, flags=re.DOTALL)
    return re.sub(
        r"^#\[cfg\((all\()?test\b[^\n]*\n(pub\S* )?mod \w+ \{$.*?^\}$", "", source, flags=re.DOTALL | re.MULTILINE
    )


def flatten(tree: str) -> Iterator[str]:
    """The paths of a `use` tree: `a::{b, c::{d}}` gives `a::b` and `a::c::d`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = (group[1] + member.strip() for member in group[2].split(",") if member.strip())
        tree = tree[: group.start()] + ",".join(members) + tree[group.end() :]
    return (path.split()[0] for path in tree.split(","))


def paths_in(source: str) -> Iterator[str]:
    use = re.compile(r"\buse\s+([^;]+);")
    for tree in use.findall(source):
        yield from flatten(tree)
    yield from re.findall(r"\b\w+(?:::\w+)+", use.sub("", source))


def resolve(path: str, module: Module, modules: set[Module]) -> Module | None:
    """The module that `path` names or names an item of, or None for another crate's."""
    segments = path.split("::")
    if segments[0] not in ("crate", "self", "super") and (*module, segments[0]) not in modules:
        return None
    for segment in segments:
        if segment == "crate":
            module = ()
        elif segment == "super":
            module = module[:-1]
        elif (*module, segment) in modules:
            module = (*module, segment)
        elif segment != "self":
            break
    return module


def imports(source_folder: Path) -> dict[Module, set[Module]]:
    """For each module of a library, the other modules that it uses."""
    sources = {}
    for file in source_folder.rglob("*.rs"):
        *folders, stem = file.relative_to(source_folder).with_suffix("").parts
        if stem not in ("tests", "main"):
            module = tuple(folders) if stem in ("mod", "lib") else (*folders, stem)
            sources[module] = without_comments_and_tests(file.read_text())
    modules = {module[:depth] for module in sources for depth in range(len(module) + 1)}
    return {
        module: {used for path in paths_in(source) if (used := resolve(path, module, modules)) is not None} - {module}
        for module, source in sources.items()
    }


def name(module: Module) -> str:
    return "::".join(module) or "lib.rs"


def circles(graph: dict[Module, set[Module]]) -> Iterator[str]:
    """Circles between files, and between folders at any depth."""
    for depth in range(1, max(map(len, graph)) + 1):
        folded: dict[Module, set[Module]] = {}
        for module, used in graph.items():
            folded.setdefault(module[:depth], set()).update({other[:depth] for other in used} - {module[:depth]})
        try:
            graphlib.TopologicalSorter(folded).prepare()
        except graphlib.CycleError as error:
            yield "an import circle: " + " -> ".join(map(name, reversed(error.args[1])))


def layer_faults(graph: dict[Module, set[Module]]) -> Iterator[str]:
    for module in filter(None, graph):
        if module[0] not in LAYERS:
            yield f"{name(module)} is in no layer"
            continue
        allowed = ["bin"] if module[0] == "bin" else LAYERS[: LAYERS.index(module[0]) + 1]
        for used in graph[module]:
            if not used:
                yield f"{name(module)} imports through lib.rs; import the item from its own module"
            elif used[0] not in allowed:
                yield f"{name(module)} imports {name(used)}, but may use only {', '.join(allowed)}"


def forbidden_uses(root: Path) -> Iterator[str]:
    for file in sorted(root.rglob("*.rs")):
        place, source = file.relative_to(root), without_comments_and_tests(file.read_text())
        if place.parts[0] == "target":
            continue
        if re.search(r"#\[path\b", source):
            yield f"{place} has a #[path] attribute"
        in_library = place.is_relative_to("src") or place.is_relative_to("crates/kernels")
        if in_library and not place.is_relative_to("src/runtime") and re.search(r"\btract_\w+::", source):
            yield f"{place} uses tract outside src/runtime"
        if place.parts[0] == "src" and not place.is_relative_to("src/bin") and re.search(r"(?<![\w:])priqa::", source):
            yield f"{place} imports through lib.rs; import the item from its own module"


def faults(root: Path) -> list[str]:
    library, kernels = imports(root / "src"), imports(root / "crates/kernels/src")
    return [*layer_faults(library), *circles(library), *circles(kernels), *forbidden_uses(root)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else "."))) or 0)
