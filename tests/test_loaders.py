"""What all loaders share."""

import itertools
import pickle
import sys

import pytest
import torch
from workflows import call

from dss_core import DataError
from dss_core.loaders import (
    Augment,
    ImageLoader,
    ObjectLoader,
    ROILoader,
    RPNLoader,
    SyntheticLoader,
)

TINY = {"grid": (8, 8, 8), "padding": 1}
LOADERS = {
    "objects": lambda run, **o: ObjectLoader(run, batch_size=12, batches=7, reuse=3, **TINY, **o),
    "augmented and mixed": lambda run, **o: ObjectLoader(
        run,
        batch_size=12,
        batches=5,
        reuse=2,
        augment=Augment(),
        synthetic=SyntheticLoader(run),
        **TINY,
        **o,
    ),
    "rpn": lambda run, **o: RPNLoader(run, grid=(8, 8, 8), **o),
    "images": lambda run, **o: ImageLoader(
        run, batch_size=20, crop=9, inception=True, jitter=True, **o
    ),
    "rois": lambda run, **o: ROILoader(run, image_size=(40, 50), **o),
    "synthetic": lambda run, **o: SyntheticLoader(
        run, batch_size=3, batches=5, reuse=2, **TINY, **o
    ),
}


def digest(batches):
    return [
        hash(tuple((k, v.cpu().numpy().tobytes()) for k, v in batch.items())) for batch in batches
    ]


@pytest.fixture(params=LOADERS)
def make(request, demo_run):
    return lambda **options: LOADERS[request.param](demo_run.folder, **options)


def test_the_stream_depends_on_seed_and_epoch_but_not_on_workers(make, device):
    loader = make(workers=0)  # so the parent has encoded and rendered before any fork
    first, second = digest(loader), digest(loader)
    assert len(first) == len(set(first)) == len(loader)
    assert first != second
    assert first != digest(make(seed=1))
    for options in ({"workers": 3, "processes": False}, {"workers": 2, "processes": True}):
        loader = make(device=device, **options)
        assert (digest(loader), digest(loader)) == (first, second)
    assert all(value.device.type == device for value in next(iter(loader)).values())
    assert digest(torch.utils.data.DataLoader(make(), batch_size=None, num_workers=2)) == first


def test_a_pickled_loader_gives_the_same_stream(make):
    loader = make(seed=3, rank=1, world_size=2)
    loader.set_epoch(2)
    assert digest(pickle.loads(pickle.dumps(loader))) == digest(loader)


def test_resuming_mid_epoch(make):
    whole = make(seed=5)
    expected = digest(whole) + digest(whole) + digest(whole)
    loader = make(seed=5)
    for _ in loader:
        pass
    assert digest(itertools.islice(loader, 4)) == expected[len(loader) : len(loader) + 4]
    resumed = make()
    resumed.load_state_dict(pickle.loads(pickle.dumps(loader.state_dict())))
    resumed.set_epoch(1)
    assert digest(resumed) + digest(resumed) == expected[len(loader) + 4 :]
    with pytest.raises(ValueError, match="world size"):
        make(rank=0, world_size=2).load_state_dict(loader.state_dict())


def test_ranks_get_as_many_batches_and_other_ones(make):
    streams = [digest(make(rank=rank, world_size=3)) for rank in range(3)]
    assert len({len(stream) for stream in streams}) == 1
    assert len({*itertools.chain(*streams)}) == 3 * len(streams[0])


def test_two_gloo_processes_share_a_split(demo_run, tmp_path):
    (tmp_path / "train.py").write_text(f"""if __name__ != "never":
    import torch, torch.distributed as dist
    from dss_core.loaders import ObjectLoader, RPNLoader

    def work(rank):
        dist.init_process_group("gloo", "file://{tmp_path}/meet", rank=rank, world_size=2)
        run, seen = {str(demo_run.folder)!r}, []
        for loader in ObjectLoader(run, "test", grid=(7, 7, 7)), RPNLoader(run, grid=(2, 2, 2)):
            seen.append([])
            for batch in loader:
                dist.barrier()  # would hang if a rank had more batches
                seen[-1] += (batch["scene"] * 10_000 + batch.get("row", 0)).tolist()
        torch.save(seen, f"{tmp_path}/{{rank}}.pt")

    if __name__ == "__main__":
        torch.multiprocessing.spawn(work, nprocs=2)
""")
    call(sys.executable, tmp_path / "train.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    (boxes0, scenes0), (boxes1, scenes1) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert len({*boxes0, *boxes1}) == len(boxes0 + boxes1) == len(demo_run.boxes("test")["box"])
    assert abs(len(boxes0) - len(boxes1)) <= 1
    assert (len(scenes0), len({*scenes0, *scenes1})) == (3, 6)


def test_wrong_sources_are_named(demo_run, tmp_path):
    with pytest.raises(DataError, match="not a finished run"):
        ObjectLoader(tmp_path)
    with pytest.raises(DataError, match="no split 'val'; the splits are: test, train"):
        RPNLoader(demo_run.folder, "val")
    with pytest.raises(ValueError, match="data_root"):
        ROILoader(demo_run.folder / "lists/boxes2d_train.list")


@pytest.mark.parametrize("kind", [ROILoader, ImageLoader])
def test_a_training_state_does_not_fit_an_ordered_pass(demo_run, kind):
    with pytest.raises(ValueError, match="another run, split or pass"):
        kind(demo_run, training=False).load_state_dict(kind(demo_run).state_dict())
