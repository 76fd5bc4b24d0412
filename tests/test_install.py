import sys
import sysconfig
import venv

from workflows import ROOT, call

from dss_core.runs import Run


def test_a_wheel_of_the_source_distribution_runs_outside_the_checkout(tmp_path):
    call(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        tmp_path,
        ROOT,
        env={"CUDAARCHS": "90"},
    )
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    )
    # Borrows the dependencies; a path file does not bring in the editable install beside them.
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    located = call(python, "-c", "import dss_core.tsdf as t; print(t.__file__)", cwd=tmp_path)
    assert located.stdout.startswith(str(site))
    call(tmp_path / "env/bin/dss", "run", "dataset.size=1", "stages=[object_volumes]", cwd=tmp_path)
    assert len(Run(tmp_path / "out/latest").manifest.scenes) == 1
