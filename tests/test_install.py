import ast
import platform
import re
import runpy
import shutil
import sys
import sysconfig
import tomllib
import venv

import pytest
from workflows import ROOT, call

from dss_core.runs import Run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_a_portable_wheel_runs_outside_a_checkout_and_inside_one(tmp_path):
    call(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        tmp_path,
        ROOT,
        env={"CUDAARCHS": "90", "DSS_PORTABLE": "1"},
    )
    (wheel,) = tmp_path.glob("*-cp311-abi3-*.whl")
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # Borrows the dependencies; a path file does not bring in the editable install beside them.
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    overrides = ["dataset.size=1", "stages=[object_volumes]", f"output={tmp_path}/out"]
    call(tmp_path / "env/bin/dss", "run", *overrides, cwd=tmp_path)
    run = Run(tmp_path / "out/latest")
    assert len(run.manifest.scenes) == 1

    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "sources")
    (checkout,) = tmp_path.glob("sources/*")
    located = call(python, "-c", "import dss_core.tsdf as t; print(t.__file__)", cwd=checkout)
    assert located.stdout.startswith(str(site))
    config = ("--config", f"overrides={' '.join(overrides)}")
    call(python, "-P", "-m", "snakemake", "--cores", "1", *config, cwd=checkout)
    assert len(list(tmp_path.glob("out/runs/*"))) == 1


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages():
    for path in ROOT.glob("dss_core/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_what_is_imported_is_declared_and_nothing_else():
    extras = PROJECT["optional-dependencies"]
    declared = set(map(normalised, [*PROJECT["dependencies"], *extras["plotly"]]))
    # Distributions whose names are not those of their packages.
    providers = {
        "cv2": "opencv-python-headless",
        "google": "protobuf",
        "hydra": "hydra-core",
        "PIL": "pillow",
        "yaml": "pyyaml",
    }
    imported = set(imported_packages()) - sys.stdlib_module_names - {"dss_core", "open3d"}
    needed = {providers.get(package) or normalised(package) for package in imported}
    assert needed == declared - {"nanobind-backend"}  # which the extension imports


@pytest.mark.parametrize(
    ("machine", "python", "glibc", "portable", "required"),
    [
        ("x86_64", (3, 12), "2.31", "0", True),
        ("x86_64", (3, 12), "2.28", "0", False),
        ("x86_64", (3, 13), "2.34", "0", False),
        ("x86_64", (3, 13), "2.35", "0", True),
        ("aarch64", (3, 11), "2.31", "0", False),
        ("aarch64", (3, 11), "2.39", "0", True),
        ("x86_64", (3, 12), "2.39", "1", False),
    ],
)
def test_open3d_is_required_where_it_can_be_installed(
    monkeypatch, machine, python, glibc, portable, required
):
    plugin = runpy.run_path(ROOT / "scripts/open3d_dependency.py")
    with monkeypatch.context() as system:
        system.setattr(platform, "machine", lambda: machine)
        system.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
        system.setattr(sys, "version_info", python)
        system.setenv("DSS_PORTABLE", portable)
        added = plugin["dynamic_metadata"]({}, PROJECT)["dependencies"]
    assert added == (PROJECT["optional-dependencies"]["render"] if required else [])


def test_make_refuses_an_unsupported_python_in_one_line(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 3.10\n")
    python.chmod(0o755)
    command = ["make", "--dry-run", "--no-print-directory", "demo", f"PYTHON={python}"]
    result = call(*command, cwd=ROOT, check=False, env={"MAKEFLAGS": ""})
    (line,) = (result.stdout + result.stderr).splitlines()
    assert result.returncode and "needs Python 3.11 to 3.13" in line and "is 3.10" in line
