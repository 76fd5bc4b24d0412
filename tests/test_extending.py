"""Data sets, stages and rules from outside the package."""

import json
import shutil

import numpy as np
import pytest
from workflows import ROOT, call, command, dss, entries, on_raw, write_raw

from dss_core.loaders import ObjectLoader
from dss_core.runs import Run

EXAMPLES = ROOT / "examples"
TINY = "dataset.size=4 dataset.image_size=[60,80] stages=[scenes] report=false"


def snakemake(folder, *arguments, **options):
    return call(*command("snakemake"), "--cores", "2", *arguments, cwd=folder, **options)


def plug_in(folder, group, yaml, code):
    """The overrides that choose a class `Mine` from a module and a config file of the user's."""
    (folder / "conf" / group).mkdir(parents=True, exist_ok=True)
    (folder / f"conf/{group}/mine.yaml").write_text(yaml)
    imports = """from pathlib import Path
import numpy as np
from dss_core import DataError, Scene
from dss_core.datasets import Dataset, Item, Sample
from dss_core.stages import Stage
"""
    (folder / f"my_{group}.py").write_text(imports + code)
    return [f"config_dir={folder}/conf", f"{group}=mine"]


def test_the_examples_are_short():
    for path in (EXAMPLES / "Snakefile", *EXAMPLES.glob("*.py")):
        assert len(path.read_text().splitlines()) < 60


def test_realsense_recordings_with_an_outside_stage(shared, tmp_path):
    (real,) = (shared / "data/realsense").glob("*.bag")
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/desk.bag").symlink_to(real)
    (tmp_path / "raw/cut.bag").write_bytes(real.read_bytes()[:9999])
    overrides = ["dataset=bags", "dataset.root=raw", "stages=[hha]", "stage=plans", "on_error=skip"]
    dss("run", "--config-dir", EXAMPLES / "conf", *overrides, cwd=tmp_path)
    run = Run(tmp_path / "out/latest")
    assert [(f["name"], f["file"]) for f in run.manifest.failed] == [("cut/0s", "cut.bag")]
    scene = run.scene("desk/0s")
    assert np.median(scene.depth) == pytest.approx(1.399) and scene.rgb.std() > 10
    assert scene.K[0].tolist() == pytest.approx([390.431, 0, 332.388], abs=1e-3)
    assert "pyrealsense2" in run.manifest.made_by["scenes"][0].versions
    assert run.hha("desk/0s").shape == (480, 640, 3)
    assert list(json.loads((run.folder / "plans/seen.json").read_text())) == ["desk/0s"]
    assert "bags.Bags" in run.report.read_text()


def test_an_outside_stage_is_swept_and_cached(tmp_path):
    write_raw(tmp_path / "raw")
    overrides = [*on_raw("raw", "out"), f"config_dir={EXAMPLES}/conf", "stage=plans"]
    dss("run", "-m", *overrides, "stage.plans.cell=0.1,0.2", cwd=tmp_path)
    made = sorted(entry.partition("/")[0] for entry in entries(tmp_path / "out"))
    assert made == ["plans", "plans", "plans_index", "plans_index", "scene_lists", "scenes"]
    plan = np.load(tmp_path / "out/latest/plans/SUNRGBD/kv/a.npy")
    assert plan.shape == (26, 26) and np.nanmin(plan) == pytest.approx(1.5 - 1.2, abs=0.02)


def test_an_outside_export_reads_other_stages_and_lists_its_failures(tmp_path):
    write_raw(tmp_path / "raw")
    (tmp_path / "factor.txt").write_text("2")
    yaml = "mine: {_target_: my_export.Mine, table: factor.txt}"
    code = """
class Mine(Stage):
    table: Path
    needs = ("hha",)

    def run(self, scene, params, folder):
        size = (scene.folder("hha") / f"hha/{scene.name}.png").stat().st_size
        (folder / f"{scene.name[-1]}.txt").write_text(str(size * int(self.table.read_text())))
        if scene.name.endswith("b"):
            raise DataError("b.png", "too dark")
"""
    overrides = [*on_raw("raw", "out"), *plug_in(tmp_path, "export", yaml, code)]
    failed = dss("run", *overrides, cwd=tmp_path, check=False)
    assert failed.returncode and "SUNRGBD/kv/b   b.png  too dark" in failed.stderr
    for factor in (2, 3):  # a file that an option names counts by its content
        (tmp_path / "factor.txt").write_text(str(factor))
        dss("run", *overrides, "on_error=skip", cwd=tmp_path)
        run = tmp_path / "out/latest"
        assert sorted(path.name for path in run.glob("*.txt")) == ["a.txt", "c.txt"]
        size = (run / "hha/SUNRGBD/kv/a.png").stat().st_size
        assert int((run / "a.txt").read_text()) == factor * size


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(folder / 'same.txt').touch()", "both write same.txt"),
        ("scene.folder('hha')", "'hha', which is not among its needs"),
        ("scene.item.training", "my_stage.py:9: RuntimeError: a scene's split and id are known"),
        ("1 / 0", "my_stage.py:9: ZeroDivisionError: division by zero in the scene SUNRGBD/kv/a"),
    ],
)
def test_a_faulty_stage_stores_nothing(tmp_path, body, message):
    write_raw(tmp_path / "raw")
    code = f"\nclass Mine(Stage):\n    def run(self, scene, params, folder):\n        {body}\n"
    chosen = plug_in(tmp_path, "stage", "mine: {_target_: my_stage.Mine}", code)
    result = dss("run", *on_raw("raw", "out"), *chosen, "on_error=skip", cwd=tmp_path, check=False)
    assert result.returncode and message in result.stderr
    assert not any(tmp_path.glob("out/store/mine/*"))


def test_reading_cannot_use_an_option_that_is_in_no_key(tmp_path):
    code = """
class Mine(Dataset):
    root: Path
    def find(self):
        return [Item("a")]
    def read(self, item):
        return np.load(self.root / "a.npy")
"""
    (tmp_path / "raw").mkdir()
    chosen = plug_in(tmp_path, "dataset", "{_target_: my_dataset.Mine, root: raw}", code)
    result = dss("run", *chosen, "stages=[scenes]", cwd=tmp_path, check=False)
    assert result.returncode and "the option root is for find() alone" in result.stderr


def test_a_users_rule_runs_when_and_only_when_the_run_changes(tmp_path):
    shutil.copy(EXAMPLES / "Snakefile", tmp_path)

    def made(more=""):
        snakemake(tmp_path, "--config", "split=test", f"overrides={TINY} {more}")
        counts = [int(line.split()[1]) for line in (tmp_path / "counts.txt").open()]
        assert sum(counts) == len(Run(tmp_path / "out/latest").objects("test")["label"])
        return (tmp_path / "counts.txt").stat().st_mtime_ns

    first = made()
    dss("run", *TINY.split(), "dataset.seed=1", cwd=tmp_path)  # moves latest
    assert made("name=mine device=cpu") == first
    second = made("dataset.seed=1")  # a run that is finished already
    shutil.rmtree(tmp_path / ".snakemake")
    assert first < second == made("dataset.seed=1")
    third = made("dataset.size=8")
    assert second < third < made("dataset.seed=1")


def test_two_modules_with_prefixes(tmp_path):
    modules = "".join(
        f"""
module {name}:
    snakefile: dss_core.SNAKEFILE
    config: {{"overrides": "{TINY} stages=[boxes] anchors.min_density=50 dataset.size={size}"}}
    prefix: "{name}"
use rule * from {name} as {name}_*
"""
        for name, size in (("few", 1), ("more", 2))
    )
    (tmp_path / "Snakefile").write_text(f"""import dss_core
{modules}
use rule boxes from few as few_boxes with:
    threads: 1

rule both:
    input: rules.few_publish.output, rules.more_publish.output
    output: "runs.txt"
    shell: "echo {{input}} > {{output}}"
""")
    snakemake(tmp_path, "runs.txt")
    pointers = [tmp_path / path for path in (tmp_path / "runs.txt").read_text().split()]
    assert [len(ObjectLoader(pointer).scene_names) for pointer in pointers] == [1, 2]
    assert Run(pointers[1]).folder == (tmp_path / "more/out/latest").resolve()
    assert "Nothing to be done" in snakemake(tmp_path, "runs.txt").stderr


def test_snakemakes_own_flags_on_a_finished_run(tmp_path):
    overrides = [*TINY.split(), "stages=[hha,object_volumes]", "export=marvin"]
    overrides += ["meshes.procedural.train=1", "meshes.procedural.test=0"]
    dss("run", *overrides, cwd=tmp_path)
    for flag in ("--rulegraph", "--dag"):
        lines = dss("run", *overrides, "--", flag, cwd=tmp_path).stdout.splitlines()
        nodes = (line.strip().split('[label = "') for line in lines if "[label" in line)
        names = {number: label.split('"')[0].split("\\n")[0] for number, label in nodes}
        edges = {tuple(names[n] for n in line.split()[::2]) for line in lines if "->" in line}
        assert {("scenes", "hha"), ("hha", "marvin"), ("marvin", "publish")} <= edges

    dss("run", *overrides, "--", "--report", "mine.html", cwd=tmp_path)
    assert "DSS_JOB_CLIENT" in (tmp_path / "mine.html").read_text()  # a rule's own record

    before = entries(tmp_path / "out")
    dss("run", *overrides, "--", "--forcerun", "hha", cwd=tmp_path)
    again = {
        entry.partition("/")[0] for entry, _ in entries(tmp_path / "out").items() - before.items()
    }
    assert again == {"hha", "marvin"}
    dss("verify", cwd=tmp_path)


def test_a_folder_among_an_items_files_counts_by_its_contents(tmp_path):
    code = """
import os
from dss_core.errors import reading
class Mine(Dataset):
    root: Path
    def find(self):
        return [Item("a", files={"scan": self.root / "a", "depth": self.root / "b.npy"})]
    def read(self, item):
        with reading(item.files["depth"]):
            if "BLIP" in os.environ:
                raise FileNotFoundError(2, "No such file or directory")
        depth = np.load(item.files["scan"] / "depth.npy")
        return Sample(Scene(depth, [[4, 0, 2], [0, 4, 2], [0, 0, 1]], np.eye(3)))
"""
    (tmp_path / "raw/a").mkdir(parents=True)
    (tmp_path / "raw/b.npy").write_text("there")
    chosen = plug_in(tmp_path, "dataset", "{_target_: my_dataset.Mine, root: raw}", code)
    chosen += ["stages=[scenes]", "report=false"]
    for metres in (2.0, 3.0):
        np.save(tmp_path / "raw/a/depth.npy", np.full((4, 4), metres))
        if metres == 2:  # a file that is away for a moment is not damaged
            blip = dss("run", *chosen, cwd=tmp_path, env={"BLIP": "1"}, check=False)
            assert "b.npy changed during the run" in blip.stderr
        dss("run", *chosen, cwd=tmp_path)
        assert Run(tmp_path / "out/latest").scene("a").depth.mean() == metres


def test_what_follows_a_forced_stage_is_made_again_even_after_a_failure(tmp_path):
    code = """
import os
class Up(Stage):
    tag: str
    def gather(self, scenes, params, folder):
        return self.tag + os.environ["UNSEEN"]
class Mine(Stage):
    name_of_file: str
    needs = ("up",)
    def gather(self, scenes, params, folder):
        assert "FAIL" not in os.environ
        (folder / self.name_of_file).write_text(scenes[0].result("up"))
"""
    write_raw(tmp_path / "raw")
    yaml = "mine: {_target_: my_stage.Mine, name_of_file: down.txt}"
    overrides = [*on_raw("raw", "out"), *plug_in(tmp_path, "stage", yaml, code)]
    (tmp_path / "conf/stage/up.yaml").write_text("up: {_target_: my_stage.Up, tag: 's${seed}'}")
    shutil.copy(EXAMPLES / "Snakefile", tmp_path)

    def counted():
        snakemake(tmp_path, "--config", f"overrides={' '.join(overrides)}", env={"UNSEEN": "a"})
        return (tmp_path / "counts.txt").stat().st_mtime_ns

    first = counted()
    assert (tmp_path / "out/latest/down.txt").read_text() == "s0a"
    faulty = {"UNSEEN": "b", "FAIL": "1"}
    dss("run", *overrides, "--", "--forcerun", "up", cwd=tmp_path, env=faulty, check=False)
    dss("run", *overrides, cwd=tmp_path)
    assert (tmp_path / "out/latest/down.txt").read_text() == "s0b"
    assert counted() > first


def test_a_stage_can_need_what_another_gathers(tmp_path):
    code = """
class Mine(Stage):
    needs = ("depth_index_index",)
    def run(self, scene, params, folder):
        (folder / f"{scene.name[-1]}.txt").write_text(scene.result("depth_index_index"))
class Letters(Stage):
    def run(self, scene, params, folder):
        return scene.name[-1]
    def gather(self, scenes, params, folder):
        return "".join(scene.result() for scene in scenes if scene.item.training)
"""
    write_raw(tmp_path / "raw")
    chosen = plug_in(tmp_path, "stage", "mine: {_target_: my_stage.Mine}", code)
    (tmp_path / "conf/stage/depth_index.yaml").write_text(
        "depth_index: {_target_: my_stage.Letters}"
    )
    dss("run", *on_raw("raw", "out"), *chosen, cwd=tmp_path)
    assert (tmp_path / "out/latest/c.txt").read_text() == "ab"
