"""Kill the demo at seeded random moments; the same command must then give a calm run's bytes.

    python scripts/stress.py [TRIALS]

As root it also fills a small file system under a run.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from crashes import command, disturb, finished_bytes, leftovers
from workflows import ROOT, SMALL, call, dss


def finish(overrides, output, expected, bare=False):
    assert not (output / "latest").exists() or finished_bytes(output) == expected
    call(*command(overrides, bare), cwd=ROOT)
    assert finished_bytes(output) == expected
    assert not leftovers(output), leftovers(output)
    dss("verify", output)


def fill_the_disk(output, expected):
    overrides = [*SMALL, f"output={output}", "check_disk=false"]
    output.mkdir()
    call("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", output)
    try:
        for size in (1, 6, 15, 25):
            call("mount", "-o", f"remount,size={size}m", output)
            result = dss("run", *overrides, check=False)
            assert result.returncode and "No space left" in result.stderr, result.stderr
        call("mount", "-o", "remount,size=500m", output)
        finish(overrides[:-1], output, expected)
    finally:
        call("umount", output)
    print("a disk that was full four times: same bytes")


def main(folder, trials=20):
    start = time.monotonic()
    dss("run", *SMALL, f"output={folder}/calm", "--cores", "2")
    duration, expected = time.monotonic() - start, finished_bytes(folder / "calm")
    for trial in range(trials + 4):
        rng, output = random.Random(trial), folder / str(trial)
        how = "all" if trial < trials else ("job", "ctrl-c")[trial % 2]
        overrides, delay, bare = (
            [*SMALL, f"output={output}"],
            rng.uniform(0, duration),
            rng.random() < 0.5,
        )
        delay = disturb(overrides, output, how, delay, bare)
        finish(overrides, output, expected, bare)
        print(f"trial {trial}: {how} at {delay:.1f} s: same bytes", flush=True)
    if os.geteuid() == 0:
        fill_the_disk(folder / "small", expected)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), *map(int, sys.argv[1:]))
