"""How time and memory grow with the number of scenes.

    python benchmarks/scale.py [growth] [planning]

`growth` runs every default stage on 100 and 1,000 links to real scenes (12 GB). `planning` uses
10,335 folders of small scenes, which give as many files as SUN RGB-D does.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import common  # noqa: F401 (puts the tests on the path)
import psutil
from common import header, row, seconds
from whole_run import linked_data_set
from workflows import BIN, SMALL_VOLUMES, block_sample, dss

from dss_core.datasets.sunrgbd import writer as sunrgbd_writer


def watched(overrides):
    """A run's seconds, and the most memory that a job of each stage was seen to hold."""
    peaks, start = Counter(), time.perf_counter()
    with subprocess.Popen(
        [BIN / "dss", "run", "-c", "2", *overrides],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    ) as run:
        os.set_blocking(run.stderr.fileno(), False)
        log = b""
        while run.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for child in psutil.Process(run.pid).children(recursive=True):
                    logs = [file.path for file in child.open_files() if file.path.endswith(".log")]
                    if logs and "dss_core.engine.job_server" in child.cmdline():
                        status = Path(f"/proc/{child.pid}/status").read_text()
                        stage = Path(logs[0]).name.partition(".")[0]
                        peaks[stage] = max(
                            peaks[stage], int(status.split("VmHWM:")[1].split()[0]) // 1000
                        )
            log += run.stderr.read() or b""
            time.sleep(0.1)
    assert run.returncode == 0, log.decode()
    return time.perf_counter() - start, peaks, log.decode()


def growth(folder):
    results = {}
    for size in (100, 1000):
        linked_data_set(folder / f"raw{size}", size, labelled=True)
        overrides = [
            "dataset=sunrgbd",
            f"dataset.root={folder}/raw{size}",
            "dataset.splits=none",
            f"output={folder}/{size}",
        ]
        took, peaks, log = watched(overrides)
        used = int(subprocess.check_output(["du", "-sm", folder / str(size)]).split()[0])
        results[size] = {
            "Time": f"{took:.0f} s",
            "Disk expected": log.split("about ")[1].partition(" to")[0],
            "Disk used": f"{used * 2**20 / 1e9:.1f} GB",
        }
        results[size] |= {f"`{stage}` job": f"{peak} MB" for stage, peak in peaks.most_common()}
    header("", "100 scenes", "1,000 scenes")
    for name in results[1000]:
        row(name, *(result.get(name, "") for result in results.values()))


def planning(folder, size=10_335):
    sunrgbd_writer.write_scene(folder / "scene", block_sample(height=48, width=64))
    for number in range(size):
        for path in (folder / "scene").rglob("*.*"):
            link = folder / f"raw/SUNRGBD/kv/{number:05d}" / path.relative_to(folder / "scene")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    overrides = [
        "dataset=sunrgbd",
        f"dataset.root={folder}/raw",
        "dataset.splits=none",
        f"output={folder}/out",
        "check_disk=false",
    ]
    overrides += [
        *SMALL_VOLUMES,
        "anchors.shape=[27,27,7]",
        "anchors.step=0.2",
        "anchors.min_density=20",
    ]
    header(f"{size:,} scenes", "")
    row("Planning (`--dry-run`)", f"{seconds(lambda: dss('run', '-n', *overrides), 1):.1f} s")
    _, peaks, _ = watched(overrides)
    row("A run with nothing to do", f"{seconds(lambda: dss('run', *overrides), 2):.1f} s")
    row("The largest job's memory", "{1} MB (`{0}`)".format(*peaks.most_common()[0]))
    row("`report.html`", f"{(folder / 'out/latest/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("growth", "planning"):
        with tempfile.TemporaryDirectory() as place:
            {"growth": growth, "planning": planning}[name](Path(place))
