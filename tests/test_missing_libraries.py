"""What users see, and can still do, without Open3D or Plotly."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from workflows import call, dss, write_raw

from dss_core import meshes, viz
from dss_core.errors import MissingLibrary


def broken_open3d(folder, libraries=()):
    """A package that does not import, and whose module links to `libraries` that are absent."""
    package = folder / "open3d"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import time; time.sleep(0.05); raise OSError('broken')")
    link = ["cc", "-shared", "-Wl,--no-as-needed", "-x", "c", "/dev/null", "-x", "none"]
    stubs = [folder / name for name in libraries]
    for stub in stubs:
        call(*link, f"-Wl,-soname,{stub.name}", "-o", stub)
    call(*link, *stubs, "-o", package / "pybind.so")
    for stub in stubs:
        stub.unlink()


def render():
    meshes.Renderer(meshes.make_furniture("chair", np.random.default_rng(0)))


def test_a_default_run_is_refused_with_the_system_packages_and_a_way_round(tmp_path):
    broken_open3d(tmp_path / "site", ["libGL.so.99", "libusb-1.0.so.99"])
    write_raw(tmp_path / "raw", train=["a"], test=[])
    overrides = ["dataset=sunrgbd", "dataset.root=raw"]
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    refused = dss("run", *overrides, cold=True, check=False, cwd=tmp_path, env=environment)
    problem, advice = refused.stderr.splitlines()
    assert refused.returncode == 2 and not (tmp_path / "out/runs").exists()
    assert "apt-get install libgl1 libusb-1.0-0 " in problem
    assert advice.endswith("'stages=[scenes,anchors,boxes,hha,scene_volumes,object_volumes]'")


def test_only_the_stages_that_render_import_open3d_and_none_plotly(demo_run):
    def importers(library):
        made_by = demo_run.manifest.made_by
        return {step for step in made_by if any(library in by.versions for by in made_by[step])}

    assert importers("open3d") == {"demo_rooms", "synthetic"}
    assert not importers("plotly")


def test_an_absent_open3d_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(MissingLibrary, match=r"not installed: pip install '\.\[render\]'"):
        render()


def test_any_other_failure_of_open3d_is_quoted(monkeypatch, tmp_path):
    broken_open3d(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "open3d", raising=False)
    with pytest.raises(ImportError, match="does not load: broken"):
        render()
    # A thread that waits for another's import is handed the unfinished module.
    with ThreadPoolExecutor(3) as pool:
        attempts = [pool.submit(render) for _ in range(3)]
    assert {type(attempt.exception()) for attempt in attempts} == {MissingLibrary}


def test_an_absent_plotly_names_its_extra(monkeypatch, room):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    with pytest.raises(MissingLibrary, match=r"pip install '\.\[plotly\]'"):
        viz.scene_3d(room)
