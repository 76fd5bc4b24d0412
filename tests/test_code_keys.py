"""The store notices code, and keeps no trace of a passing fault."""

import ast
import importlib
import inspect
import os
import shutil
import venv
from pathlib import Path

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from test_extending import plug_in
from workflows import ROOT, call, dss, entries, on_raw, write_raw

from dss_core.engine.code import CodeReader
from dss_core.runs import Run
from dss_core.tsdf import _native

HALVED = "\n_whole = encode\ndef encode(*arguments):\n    return _whole(*arguments) // 2\n"


@pytest.fixture
def editable(tmp_path):
    """A copy of the package, and a function that runs it and returns the stages that it made."""
    package = tmp_path / "copy/dss_core"
    shutil.copytree(ROOT / "dss_core", package)
    shutil.copy(_native.__file__, package / "tsdf")
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "paths.pth").write_text(f"{package.parent}\n{Path(np.__file__).parents[1]}\n")
    write_raw(tmp_path / "raw")

    def made(*more, **options):
        before = entries(tmp_path / "out")
        overrides = on_raw("raw", "out", "[hha,object_volumes]")
        command = [tmp_path / "env/bin/python", "-m", "dss_core", "run", *overrides, *more]
        result = call(*command, cwd=tmp_path, **options)
        new = entries(tmp_path / "out").items() - before.items()
        return {entry.partition("/")[0] for entry, _ in new}, result

    return package, made


def append(path, text):
    path.write_text(path.read_text() + text)


def hook(folder, code):
    """The environment in which every job calls `code` with each path that it opens."""
    (folder / "hook").mkdir(exist_ok=True)
    (folder / "hook/sitecustomize.py").write_text(f"""
import errno, sys
def opened(path):
    {code}
if "dss_core.engine.job_server" in sys.orig_argv:
    sys.addaudithook(lambda event, arguments: event == "open" and opened(str(arguments[0])))
""")
    return {"PYTHONPATH": str(folder / "hook")}


def test_changed_code_redoes_what_it_touches_and_a_comment_nothing(editable, tmp_path):
    package, made = editable
    made()
    first = Run(tmp_path / "out/latest")
    append(package / "hha.py", "\n# a comment\n")
    scene = package / "scene.py"
    scene.write_text(scene.read_text().replace('"""One RGB-D frame.', '"""A frame.\n'))
    append(package / "loaders/rpn.py", "\nUNUSED = 1\n")
    assert made()[0] == set() and Run(tmp_path / "out/latest").folder == first.folder

    append(package / "hha.py", HALVED)
    assert made()[0] == {"hha"}
    second = Run(tmp_path / "out/latest")
    np.testing.assert_array_equal(second.hha("SUNRGBD/kv/a"), first.hha("SUNRGBD/kv/a") // 2)
    same = {s for s, by in second.manifest.made_by.items() if by == first.manifest.made_by[s]}
    assert same == {"scenes", "scene_lists", "object_volumes"}
    _, was, now = (line.split() for line in dss("runs", tmp_path / "out").stdout.splitlines())
    assert was[-2] == now[-2] and was[-1] != now[-1]  # the raw data, and the code


def test_code_that_is_edited_during_a_job_stores_nothing(editable, tmp_path):
    package, made = editable
    original = (package / "hha.py").read_text()
    edit = f"open({str(package / 'hha.py')!r}, 'a').write({HALVED!r})"
    in_hha = "'/hha/' in sys.argv[1] and path.endswith('a.bin')"
    stages, result = made(env=hook(tmp_path, f"if {in_hha}: {edit}"), check=False)
    assert "hha" not in stages and "hha.py changed during the run" in result.stderr
    (package / "hha.py").write_text(original)
    assert "hha" in made()[0]


def test_the_manifest_names_the_versions_that_made_each_stage(tmp_path):
    write_raw(tmp_path / "raw")
    older = hook(tmp_path, "if 'raw/' in path: sys.modules['numpy'].__version__ = '1.older'")
    dss("run", *on_raw(tmp_path / "raw", tmp_path / "out"), env=older, cold=True)
    dss("run", *on_raw(tmp_path / "raw", tmp_path / "out", "[object_volumes]"))
    made_by = Run(tmp_path / "out/latest").manifest.made_by
    used = [made_by[stage][0].versions["numpy"] for stage in ("scenes", "object_volumes")]
    assert used == ["1.older", np.__version__]


@pytest.mark.parametrize(
    "fault",
    ["OSError(errno.EIO, 'I/O error')", "PermissionError(errno.EACCES, 'No')", "MemoryError"],
)
def test_a_fault_of_the_machine_fails_only_that_attempt(tmp_path, fault):
    write_raw(tmp_path / "raw")
    overrides = [*on_raw(tmp_path / "raw", tmp_path / "out"), "on_error=skip"]
    once = "not hasattr(sys, 'failed') and not setattr(sys, 'failed', 1)"
    faulty = hook(tmp_path, f"if path.endswith('b/depth/0.png') and {once}: raise {fault}")
    assert dss("run", *overrides, env=faulty, check=False, cold=True).returncode
    dss("run", *overrides)
    assert len(Run(tmp_path / "out/latest").manifest.scenes) == 3


def test_stored_files_are_read_only(demo_run):
    files = [Path(at, name) for at, _, names in os.walk(demo_run.folder) for name in names]
    shared = [path for path in files if path.is_symlink()]
    assert len(shared) > 100 and not any(path.stat().st_mode & 0o222 for path in shared)


def test_a_cache_that_cannot_be_used_changes_no_key(tmp_path):
    (tmp_path / "file").touch()
    blocked = CodeReader(tmp_path / "file/cache")
    key = blocked.of(["dss_core.hha"]).key
    blocked.cache.save()
    assert key == CodeReader(tmp_path / "cache").of(["dss_core.hha"]).key


def test_every_form_of_import_is_followed(tmp_path, monkeypatch):
    files = {
        "own_top.py": "import numpy, dss_core\nfrom own_package import a\ndss_core.hha.encode",
        "own_package/__init__.py": "",
        "own_package/a.py": "def later():\n    from .b import x\n    import own_helper as h",
        "own_package/b.py": "x = 1",
        "own_package/unused.py": "",
        "own_helper.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    code = CodeReader(tmp_path / "cache").of(["own_top"])
    names = {Path(path).name for path in code.files}
    assert {"a.py", "b.py", "own_helper.py", "hha.py", "normals.py"} <= names
    assert "unused.py" not in names and "numpy" in code.libraries


def test_the_extension_is_in_the_key_of_what_it_encodes(tmp_path, monkeypatch):
    def keys():
        reader = CodeReader(tmp_path / "cache")
        return [reader.of([f"dss_core.stages.{name}"]).key for name in ("volumes", "hha")]

    before = keys()
    monkeypatch.setattr(_native, "sources", _native.sources[::-1])
    assert [was == now for was, now in zip(before, keys(), strict=True)] == [False, True]


def test_no_kernel_of_a_stage_freezes_a_value_of_another_file(tmp_path):
    """Numba's cache would go on serving the old value after an edit."""
    stages = [f"dss_core.stages.{path.stem}" for path in ROOT.glob("dss_core/stages/[a-z]*.py")]
    kernels = 0
    for path in CodeReader(tmp_path / "cache").of(stages).files:
        if path.endswith(".py") and "dss_core.jit" in Path(path).read_text():
            name = ".".join(Path(path).relative_to(ROOT).with_suffix("").parts)
            module = importlib.import_module(name)
            imports = (
                n for n in ast.parse(inspect.getsource(module)).body if type(n) is ast.ImportFrom
            )
            foreign = {alias.name for n in imports if "dss_core" in n.module for alias in n.names}
            for kernel in (k for k in vars(module).values() if isinstance(k, Dispatcher)):
                kernels += 1
                assert not foreign & set(kernel.py_func.__code__.co_names), kernel
    assert kernels > 20


def test_code_that_a_stage_reaches_through_its_params_is_in_its_key(editable, tmp_path):
    package, made = editable
    code = """
class Mine(Stage):
    def params(self, config):
        return config.volumes
    def run(self, scene, params, folder):
        return params.box(scene.load(), scene.boxes).shape
"""
    chosen = plug_in(tmp_path, "stage", "mine: {_target_: my_stage.Mine}", code)
    made("stages=[scenes]", *chosen)
    append(package / "tsdf/prepared.py", "\nCHANGED = 1\n")
    assert made("stages=[scenes]", *chosen)[0] == {"mine"}


def test_an_edit_that_is_undone_while_a_job_imports_stores_nothing(tmp_path):
    code = """
import sys
if "dss_core.engine.job_server" in sys.orig_argv:
    Path(__file__).write_text(Path(__file__).read_text())
class Mine(Stage):
    def run(self, scene, params, folder):
        pass
"""
    write_raw(tmp_path / "raw")
    chosen = plug_in(tmp_path, "stage", "mine: {_target_: my_stage.Mine}", code)
    result = dss("run", *on_raw("raw", "out"), *chosen, cwd=tmp_path, check=False)
    assert "my_stage.py changed during the run" in result.stderr
    assert not any(tmp_path.glob("out/store/mine/*"))
