"""A key for code: a module's syntax tree, and those of all that it imports of its own project.

Comments, docstrings and layout are left out. Installed libraries are not followed; each entry's
receipt names their versions.
"""

import ast
import importlib
import sys
from functools import cache
from importlib import machinery, util
from pathlib import Path
from typing import NamedTuple

from dss_core.engine.hashing import FileCache, checksum, key_of, state_of
from dss_core.errors import changed, reading

_SUFFIXES = ("/__init__.py", ".py", *machinery.EXTENSION_SUFFIXES)


class _Parsed(NamedTuple):
    key: str
    uses: list[str]  # dotted names, each of a module or of something in one; dots may lead


class Code(NamedTuple):
    modules: list[str]  # that it starts from
    key: str
    files: dict[str, str]  # each one's state, by path
    libraries: list[str]  # the installed packages that it imports


class _Reader(ast.NodeTransformer):
    """Collects the names that a module imports, and drops what cannot change its behaviour."""

    def __init__(self) -> None:
        self.imported: dict[str, str] = {}  # by the name that it is bound to
        self.uses: set[str] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if ast.unparse(node.test).endswith("TYPE_CHECKING") and not node.orelse:
            return []
        return self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            self.uses.add(alias.name)
            top = alias.name.partition(".")[0]
            self.imported[alias.asname or top] = alias.name if alias.asname else top
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        self.uses.update(prefix + alias.name for alias in node.names)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """`import dss_core` and then `dss_core.hha.encode` uses a module that no import names."""
        first, _, rest = ast.unparse(node).partition(".")
        if first in self.imported and rest.replace(".", "_").isidentifier():
            self.uses.add(f"{self.imported[first]}.{rest}")
        return self.generic_visit(node)


def _parse(path: str) -> _Parsed:
    reader = _Reader()
    with reading(path):
        try:
            tree = reader.visit(ast.parse(Path(path).read_bytes()))
        except SyntaxError as error:
            raise ValueError(f"line {error.lineno}: {error.msg}") from error
    return _Parsed(key_of(ast.unparse(tree)), sorted(reader.uses))


@cache
def _roots(package: str) -> tuple[Path, ...]:
    """The folders that a top-level module or package is found in."""
    spec = None if package in sys.stdlib_module_names else util.find_spec(package)
    if spec is None:
        return ()
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return tuple(Path(place).parent for place in places)


@cache
def _module_of(name: str) -> tuple[str, str] | None:
    """The module that a dotted name lies in, and its file. Nothing is imported to find it."""
    roots = _roots(name.partition(".")[0])
    while name:
        candidates = (f"{r}/{name.replace('.', '/')}{end}" for end in _SUFFIXES for r in roots)
        if path := next((path for path in candidates if Path(path).is_file()), None):
            return name, path
        name = name.rpartition(".")[0]
    return None


def _is_installed(package: str) -> bool:
    return all(root.name in ("site-packages", "dist-packages") for root in _roots(package))


class CodeReader:
    """Gives the `Code` of modules. Each file is parsed once, and remembered in `cache_file`."""

    def __init__(self, cache_file: Path) -> None:
        self.cache = FileCache(cache_file, _parse, _Parsed)
        self._read: dict[str, tuple[str, _Parsed]] = {}

    def of(self, modules: list[str]) -> Code:
        pending = list(modules)
        own = {"dss_core", *(name.partition(".")[0] for name in pending)}
        keys: dict[str, str] = {}
        files = {}
        libraries = set()
        while pending:
            name = pending.pop()
            package = name.partition(".")[0]
            if package not in own and _is_installed(package):
                libraries.add(package)
            elif (found := _module_of(name)) and found[0] not in keys:
                module, path = found
                files[path], parsed = self._file(module, path)
                keys[module] = parsed.key
                inside = module if path.endswith("__init__.py") else module.rpartition(".")[0]
                uses = (used for used in parsed.uses if inside or not used.startswith("."))
                pending += [util.resolve_name(used, inside) for used in uses]
        return Code(modules, key_of(keys), files, sorted(libraries - sys.stdlib_module_names))

    def _file(self, module: str, path: str) -> tuple[str, _Parsed]:
        """The file's state, taken before it is read, and what it holds."""
        if path not in self._read:
            state = state_of(Path(path).stat())
            if path.endswith(".py"):
                self._read[path] = (state, self.cache.of(path))
            else:
                # Our extension knows the sources that it was built from, which outlast a rebuild.
                sources = getattr(importlib.import_module(module), "sources", None)
                self._read[path] = (state, _Parsed(str(sources or checksum(path)), []))
        return self._read[path]


def imported_states() -> dict[str, str]:
    """The state of each file of dss_core that this process has imported, by path."""
    ours = [module for name, module in sys.modules.items() if name.partition(".")[0] == "dss_core"]
    return {path: state_of(Path(path).stat()) for module in ours if (path := module.__file__)}


class CodeGuard:
    """Refuses work whose code is not what its key was made from.

    Make it before importing that code, and `check` it before storing anything.
    """

    def __init__(
        self, planned: Code, cache_file: Path, started: float, imported: dict[str, str]
    ) -> None:
        """`started` is the time before which this process had imported nothing. `imported` is
        what `imported_states` gave, in a process that began before the plan was made."""
        now = CodeReader(cache_file).of(planned.modules)
        edited = [
            path
            for path, state in now.files.items()
            if state != planned.files.get(path) or state != imported.get(path, state)
        ]
        # Even an edit that was undone may have been imported in between.
        recent = [path for path in edited if Path(path).stat().st_ctime > started]
        if recent or now.key != planned.key:
            raise changed([*recent, *edited, "the code"][0])
        self._states = now.files

    def check(self) -> None:
        for path, state in self._states.items():
            if state_of(Path(path).stat()) != state:
                raise changed(path)
