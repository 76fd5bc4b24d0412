import shutil
from pathlib import Path

import pytest
from workflows import dss, snakemake, write_raw

from dss_core import tsdf
from dss_core.cli import overrides
from dss_core.cli.compose import Composer
from dss_core.datasets.sample import CLASSES
from dss_core.errors import Refusal
from dss_core.images.options import ImageOptions
from dss_core.meshes.options import HEIGHTS, ViewOptions
from dss_core.targets.options import AnchorOptions, ProposalOptions


def request_of(text):
    return Composer(overrides.split(text)).request()


def config_of(text):
    return request_of(text).config


def test_library_defaults_are_the_workflows():
    config = config_of("")
    assert (config.anchors, config.meshes.view) == (AnchorOptions(), ViewOptions())
    assert config.images == ImageOptions()
    assert config.dataset.classes == CLASSES
    assert (config.meshes.heights, config.proposals) == (HEIGHTS, ProposalOptions())


SUN = "dataset=sunrgbd dataset.root=/data"


@pytest.mark.parametrize(
    ("text", "first", "count"),
    [
        ("dataset=demo", "bathtub", 19),
        ("dataset=mesh_scenes dataset.root=/data dataset.classes=[crate,bed]", "crate", 2),
        (SUN, "bed", 10),
        (f"{SUN} dataset.classes=[lamp,bed]", "lamp", 2),
        (f"{SUN} dataset.classes=[lamp,bed] export.votenet.classes=[sink]", "sink", 1),
        (SUN + " export.votenet.classes=${dataset.classes}", "bathtub", 19),
    ],
)
def test_an_exports_classes(text, first, count):
    config = config_of(f"export=votenet {text}")
    classes = config.export["votenet"].classes_for(config.dataset)
    assert (classes[0], len(classes)) == (first, count)


@pytest.mark.parametrize(
    "path",
    [
        "/data/été",
        "~/data",
        "/data/sun (1)",
        "/a,b/[c] {d}",
        "/it's #2: x",
        "2024",
        "/a\\b",
        "/k=v",
    ],
)
@pytest.mark.parametrize(
    "form", ["output={} seed=3", "seed=3 output={}", 'seed=3 output="{}', 'output="{}" seed=3']
)
def test_paths_stay_text(path, form):
    config = config_of(form.format(path))
    assert (config.output, config.seed) == (str(Path(path).expanduser().resolve()), 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tsdf.encodin=closeness", "unknown option tsdf.encodin; did you mean tsdf.encoding"),
        ("+tsdf.colour=1", "unknown field `colour`"),
        ("tsdf.encoding=7", "tsdf.encoding=7.*choose from.*directional"),
        ("tsdf.grid=[30, 0, 30]", r"tsdf.grid=\[30, 0, 30\]"),
        ("tsdf.scene.grid=[1024,1024,1024]", "tsdf.scene.*over the limit"),
        ("tsdf.padding=15", "padding 15"),
        ("anchors.min_density=-1", "anchors.min_density=-1"),
        ("anchors.step=nan", "anchors.step=nan"),
        ("anchors.shape=[300,53,26]", "anchors.shape"),
        ("proposals.positive_iou=1.5", "proposals.positive_iou=1.5"),
        ("dataset.size=0", "dataset.size=0"),
        ("dataset=sun", "dataset/sun; choose from.*sunrgbd"),
        ("dataset=sunrgbd", "dataset.root must be given"),
        ("dataset.root=/data", "set dataset="),
        ("dataset=sunrgbd dataset.root=/no/such", "dataset.root: /no/such: no such folder"),
        ("meshes.root=/no/such", "meshes.root: /no/such: no such folder"),
        ("experiment=lean meshes.root=/no/such", "meshes.root: /no/such"),
        ("images.mean_file=/no/such", "images.mean_file: /no/such"),
        ("meshes.up=+y", "up and front"),
        ("export=votenet export.votenet.classes=[bed,Bed]", "export.votenet.*a name twice"),
        ("export=votenet export.votenet.classes=[]", r"export.votenet.classes=\[\]"),
        ("export=mmdet3d export.mmdet3d.labels=v2", "choose from complete, published"),
        ("seed", "key=value"),
        ("seed=1,2", "sweep"),
    ],
)
def test_bad_options_are_refused_in_one_line(text, message):
    with pytest.raises(Refusal, match=message) as raised:
        request_of(text).check()
    assert "\n" not in str(raised.value)


@pytest.mark.skipif(tsdf.gpu_count() > 0, reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused(tmp_path):
    for tool in ("bash", "which"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    without_a_cluster = {"PATH": str(tmp_path)}
    result = dss("run", "device=cuda", f"output={tmp_path}", check=False, env=without_a_cluster)
    assert result.returncode == 2 and "device=cuda, but no GPU can be used" in result.stderr


def test_an_output_inside_raw_data_is_refused(tmp_path):
    write_raw(tmp_path, ("a",), ())
    with pytest.raises(Refusal, match="inside the raw data"):
        request_of(f"dataset=sunrgbd dataset.root={tmp_path} output={tmp_path}/SUNRGBD/out").check()


def test_both_fronts_refuse_before_writing_anything(tmp_path):
    output = f"output={tmp_path}/out"
    for result in (
        dss("run", output, "sede=1", check=False),
        dss("run", "-m", output, "seed=1,-1", check=False),
        snakemake(f"{output} sede=1", check=False),
    ):
        (line,) = (line for line in result.stderr.splitlines() if "profile" not in line)
        assert result.returncode == 2
        assert line.startswith("dss: ") and "seed" in line
    assert not any(tmp_path.iterdir())
