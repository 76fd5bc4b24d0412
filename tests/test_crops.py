import numpy as np
import pytest
import torch
from workflows import dss, on_raw, write_raw

from dss_core.formats import caffe, images
from dss_core.loaders import ImageLoader
from dss_core.runs import Run


def everything(run, split, **options):
    (batch,) = ImageLoader(
        run, split, training=False, batch_size=1000, crop=None, layout="nhwc", **options
    )
    return batch


def test_records_agree_with_the_lists_and_the_mean_with_the_training_split(demo_run):
    batch, table = everything(demo_run, "train"), demo_run.boxes("train")
    ids, rows = batch["origin"].T.numpy()
    places = np.searchsorted([entry.id for entry in demo_run.entries("train")], ids)
    assert batch["label"][rows < 0].tolist() == demo_run.objects("train")["label"].tolist()
    assert np.bincount(places[rows >= 0]).tolist() == [16] * 6
    listed = (table["starts"][places] + rows)[rows >= 0]
    assert (table["label"][listed] > 0).mean() == 0.25
    for name, values in (
        ("label", table["label"]),
        ("regression", table["regression"]),
        ("regression2d", table["regression2d"][:, 0]),
    ):
        np.testing.assert_array_equal(batch[name][rows >= 0], values[listed])
    mean = caffe.read_mean(demo_run.folder / "crops/mean_color.binaryproto")
    assert np.abs(batch["image"].mean(0).numpy() - mean.transpose(1, 2, 0)).mean() < 0.5


@pytest.mark.parametrize(("record", "encoding"), [("datum", "raw"), ("tensor_protos", "png")])
def test_crops_hold_their_regions_with_context(tmp_path, record, encoding):
    folders = write_raw(tmp_path / "raw", train=("a",))
    overrides = [
        *on_raw(tmp_path / "raw", tmp_path / "out", "[crops]"),
        "anchors.min_density=500",
        "crops.objects=false",
    ]
    overrides += [
        f"crops.record={record}",
        f"crops.encoding={encoding}",
        "crops.size=null",
        "crops.context=0.5",
        "crops.proposals=5",
    ]
    dss("run", *overrides)
    run = Run(tmp_path / "out/latest")
    regions = run.boxes("test")["roi"][:, 0].tolist()
    sources = {
        "color": run.scene("SUNRGBD/kv/c").rgb,
        "hha": images.read_rgb(run.folder / "hha/SUNRGBD/kv/c.png"),
    }
    for kind, source in sources.items():
        loader, padded = (
            ImageLoader(run, "test", kind=kind),
            np.pad(source, ((200, 200), (200, 200), (0, 0)), "edge"),
        )
        expected = set()
        for top, bottom, left, right in regions:
            down, across = round((bottom - top + 1) / 2), round((right - left + 1) / 2)
            expected.add(
                padded[
                    200 + top - down : 201 + bottom + down,
                    200 + left - across : 201 + right + across,
                    ::-1,
                ].tobytes()
            )
        assert len(loader.keys) == 5
        for index in range(5):
            image = loader._read(index)[0]
            assert (images.decode(image, -1) if encoding == "png" else image).tobytes() in expected

    (folders["c"] / "annotation3Dfinal/index.json").write_text('{"objects": []}')
    dss("run", *overrides)
    before, after = (next(iter(ImageLoader(r, "test"))) for r in (run, tmp_path / "out/latest"))
    assert torch.equal(before["image"], after["image"])  # test labels had no say
