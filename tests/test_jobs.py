"""How jobs start, and how they share the cores."""

import shutil
import threading
import time
from types import SimpleNamespace

import pytest
from test_extending import plug_in
from workflows import contents, dss, on_raw, write_raw

from dss_core.cli import lending
from dss_core.engine.code import CodeGuard, CodeReader
from dss_core.errors import Refusal
from dss_core.runs import Run
from dss_core.stages.threads import results_in_order


def run_with_stage(folder, code, *more, **options):
    write_raw(folder / "raw", train=("a",))
    chosen = plug_in(folder, "stage", "mine: {_target_: my_stage.Mine}", code)
    return dss("run", *on_raw("raw", "out"), *chosen, *more, cwd=folder, **options)


def test_a_job_that_began_with_one_thread_takes_over_an_idle_core(tmp_path):
    code = """
import threading
both = threading.Barrier(2)
class Mine(Stage):
    def run(self, scene, params, folder):
        assert scene.work.threads == 1
        both.wait(120)
"""
    run_with_stage(tmp_path, code, "stages=[object_volumes]", "--cores", "2")
    assert "mine" in Run(tmp_path / "out/latest").manifest.made_by


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, {"a": 3, "b": 4}),
        ({"max_threads": 3}, {"a": 2, "b": 1}),
        ({"overwrite_threads": {"a": 1}}, {"b": 6}),
        ({"cores": 9}, {"a": 0, "b": 0}),
    ],
)
def test_loans_leave_the_users_rules_their_cores_and_keep_to_limits(
    tmp_path, monkeypatch, limits, expected
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.job").touch()
    (tmp_path / "b.job").touch()
    threads = {"a": 1, "b": 2, "train": 6}
    running = [SimpleNamespace(name=name, output=[name], threads=n) for name, n in threads.items()]
    settings = {"cores": 16, "max_threads": None, "overwrite_threads": {}} | limits
    assert lending._loans(running, SimpleNamespace(**settings)) == expected


def test_tasks_follow_the_number_of_threads_and_keep_their_order():
    allowed = [3]
    three = threading.Barrier(3)
    running = set()

    def task(number):
        running.add(number)
        if number < 3:
            allowed[0] = 1 if three.wait(60) == 0 else allowed[0]
            three.wait(60)
        time.sleep(0.01 * (3 - number % 3))
        others = running - {number}
        running.remove(number)
        return number, others

    tasks = [lambda number=number: task(number) for number in range(6)]
    numbers, others = zip(*results_in_order(tasks, lambda: allowed[0]), strict=True)
    assert numbers == tuple(range(6)) and not any(others[3:])


def test_jobs_give_the_same_run_without_a_server(tmp_path):
    code = """
import sys
class Mine(Stage):
    def run(self, scene, params, folder):
        print("started by", sys.orig_argv[3])
"""
    runs = []
    for module, name in (("job_server", "t"), ("job", "too long for a socket" * 6)):
        temporary = tmp_path.parent / name
        temporary.mkdir()
        options = {"env": {"TMPDIR": str(temporary)}, "cold": True}
        result = run_with_stage(tmp_path, code, "stages=[object_volumes]", **options)
        assert f"started by dss_core.engine.{module}\n" in result.stdout
        assert not any(temporary.glob("dss-*"))
        runs.append(contents(tmp_path / "out/latest"))
        shutil.rmtree(tmp_path / "out")
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        # The stage's own fork outlives it, until the run has ended and let go of its folder.
        ("os.kill(os.getpid(), 9) if os.fork() else linger()", "a job of mine was killed"),
        ("sys.exit('no calibration')", "SystemExit: no calibration"),
    ],
)
def test_a_job_that_ends_abruptly_fails_the_run_and_says_why(tmp_path, ending, message):
    code = f"""
import os, sys, time
def linger():
    os.closerange(1, 3)
    deadline = time.time() + 60
    while os.path.exists(sys.argv[1]) and time.time() < deadline:
        time.sleep(0.1)
    if os.path.exists(sys.argv[1]):
        Path({str(tmp_path / "hung")!r}).touch()
    os._exit(0)
class Mine(Stage):
    def run(self, scene, params, folder):
        {ending}
"""
    result = run_with_stage(tmp_path, code, check=False)
    assert result.returncode and message in result.stderr
    assert not (tmp_path / "hung").exists() and not (tmp_path / "out/latest").exists()


def test_each_job_draws_its_own_random_numbers(tmp_path):
    code = """
class Mine(Stage):
    def run(self, scene, params, folder):
        (folder / f"{scene.name[-1]}.drawn").write_bytes(np.random.bytes(16))
    def gather(self, scenes, params, folder):
        (folder / "all.drawn").write_bytes(np.random.bytes(16))
"""
    run_with_stage(tmp_path, code)
    assert len({path.read_bytes() for path in tmp_path.glob("out/latest/*.drawn")}) == 3


def test_code_that_the_server_imported_before_an_edit_is_refused(tmp_path):
    planned = CodeReader(tmp_path / "cache").of(["dss_core.seeds"])
    CodeGuard(planned, tmp_path / "cache", started=0, imported=planned.files)
    earlier = dict.fromkeys(planned.files, "another state")
    with pytest.raises(Refusal, match="changed during the run"):
        CodeGuard(planned, tmp_path / "cache", started=0, imported=earlier)
