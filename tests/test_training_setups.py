"""Ranks and epochs in the ways that people train."""

import itertools
import json
import os
import pickle
import sys

import pytest
import torch
from torch.utils.data import DataLoader
from workflows import BIN, call, dss, on_raw, write_raw

from dss_core.loaders import ObjectLoader, RPNLoader, ranks

SMALL = {"batch_size": 6, "batches": 5, "reuse": 2, "grid": (4, 4, 4), "padding": 0}


def rows(batches):
    return [(batch["scene"] * 10_000 + batch["row"]).tolist() for batch in batches]


def epochs(run, count, **options):
    loader = ObjectLoader(run, **SMALL, **options)
    return [rows(loader) for _ in range(count)]


@pytest.mark.parametrize(
    ("start", "persistent"), [(None, False), ("fork", False), ("fork", True), ("spawn", True)]
)
def test_a_data_loader_gives_the_plain_loops_epochs(demo_run, start, persistent):
    expected = epochs(demo_run, 7)
    loader = ObjectLoader(demo_run, **SMALL)
    outer = DataLoader(
        loader,
        batch_size=None,
        num_workers=2 if start else 0,
        multiprocessing_context=start,
        persistent_workers=persistent,
    )
    for epoch in range(2):
        torch.manual_seed(0)  # so that the workers' seeds repeat
        assert rows(outer) == expected[epoch]
    assert rows(itertools.islice(outer, 1)) == expected[2][:1]
    assert rows(outer) == expected[3]
    assert loader.state_dict()["epoch"] == 4
    loader.set_epoch(1)
    assert rows(outer) == expected[1]
    loader.load_state_dict(loader.state_dict() | {"epoch": 5, "step": 3})
    assert rows(outer) == expected[5][3:]
    assert rows(loader) == expected[6]


TRAIN = """
import json, sys, torch, torch.distributed as dist
from dss_core.loaders import ObjectLoader

def work(rank, loader, start):
    if start == "torchrun":
        dist.init_process_group("gloo")
    else:
        dist.init_process_group("gloo", "file://{folder}/meet", rank=rank, world_size=2)
    inner = "spawn" if start == "fork" else "fork"
    outer = torch.utils.data.DataLoader(loader, None, num_workers=1, multiprocessing_context=inner)
    seen = [[(b["scene"] * 10_000 + b["row"]).tolist() for b in it] for it in (outer, loader)]
    with open(f"{folder}/{{dist.get_rank()}}.json", "w") as file:
        json.dump([seen, loader.workers], file)

if __name__ == "__main__":
    loader, start = ObjectLoader({run!r}, **{options}), sys.argv[1]
    if start == "torchrun":
        work(None, loader, start)
    else:
        torch.multiprocessing.start_processes(work, (loader, start), 2, start_method=start)
"""


@pytest.mark.parametrize("start", ["fork", "spawn", "torchrun"])
def test_ranks_that_start_after_the_loader(demo_run, tmp_path, start):
    script = tmp_path / "train.py"
    script.write_text(TRAIN.format(folder=tmp_path, run=str(demo_run.folder), options=SMALL))
    launcher = [sys.executable]
    if start == "torchrun":
        meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        launcher = [BIN / "torchrun", "--nproc-per-node=2", *meeting]
    call(*launcher, script, start, env={"GLOO_SOCKET_IFNAME": "lo"})
    for rank in (0, 1):
        seen, workers = json.loads((tmp_path / f"{rank}.json").read_text())
        assert seen == epochs(demo_run, 2, rank=rank, world_size=2)
        assert workers == max(len(os.sched_getaffinity(0)) // 2, 1)


@pytest.mark.parametrize(
    ("variables", "workers"),
    [
        ({}, 4),
        ({"LOCAL_WORLD_SIZE": "8"}, 8),
        ({"LOCAL_WORLD_SIZE": "8", "OMP_NUM_THREADS": "1", "TORCHELASTIC_RUN_ID": "x"}, 8),
        ({"LOCAL_WORLD_SIZE": "8", "OMP_NUM_THREADS": "3"}, 3),
        ({"SLURM_NTASKS": "16", "SLURM_CPUS_PER_TASK": "6"}, 6),
    ],
)
def test_sixteen_ranks_share_64_cores(monkeypatch, variables, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert ranks.default_workers(16) == workers


def test_a_state_can_be_loaded_before_the_ranks_are_known(demo_run, monkeypatch):
    first = ObjectLoader(demo_run, **SMALL, rank=1, world_size=2)
    next(iter(first))
    early, alone = ObjectLoader(demo_run, **SMALL), ObjectLoader(demo_run, **SMALL)
    for loader in (early, alone):
        loader.load_state_dict(first.state_dict())
    with pytest.raises(ValueError, match="world size"):
        next(iter(alone))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    iter(early)  # as Lightning does, to check that it is iterable
    assert rows(early) == epochs(demo_run, 1)[0][1:]


def test_a_loader_stays_on_its_run(tmp_path, monkeypatch):
    write_raw(tmp_path / "raw")
    overrides = [*on_raw(tmp_path / "raw", tmp_path / "out", "[boxes]"), "anchors.min_density=300"]
    dss("run", *overrides)
    monkeypatch.chdir(tmp_path)

    def loaders():
        files = {"data_root": "out/latest/scenes", "anchor_root": "out/latest/rpn"}
        return [
            ObjectLoader("out/latest", **SMALL),
            RPNLoader(source="out/latest", grid=(4, 4, 4)),
            RPNLoader("out/latest/lists/rpn_train.list", grid=(4, 4, 4), **files),
        ]

    before = loaders()
    saved = pickle.dumps(before)
    expected = [next(iter(loader))["volume"] for loader in before]
    write_raw(tmp_path / "raw", seed=5)
    dss("run", *overrides)
    for old, new in zip(before[:2], loaders(), strict=False):
        with pytest.raises(ValueError, match="another run"):
            new.load_state_dict(old.state_dict())
    monkeypatch.chdir("/")
    for loader, volumes in zip(pickle.loads(saved), expected, strict=True):
        assert torch.equal(next(iter(loader))["volume"], volumes)


def test_a_state_of_the_first_release_loads(demo_run):
    boxes = len(demo_run.boxes("train")["box"])
    state = {"seed": 3, "epoch": 1, "step": 2, "stream": ["ObjectLoader", 1, 5, 2, boxes, 6, 4, 2]}
    loader = ObjectLoader(demo_run, **SMALL)
    loader.load_state_dict(state)
    assert rows(loader) == epochs(demo_run, 2, seed=3)[1][2:]
