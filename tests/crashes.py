"""Disturbing a run. The tests do it a few times, and scripts/stress.py many."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
from workflows import BIN, ROOT, contents

from dss_core.runs import Run


def command(overrides, bare):
    if bare:
        return [BIN / "snakemake", "--cores", "2", "--config", f"overrides={' '.join(overrides)}"]
    return [BIN / "dss", "run", "--cores", "2", *overrides]


def start(overrides, bare=False):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A shell's background jobs inherit an ignored SIGINT, and would never see Ctrl-C.
    words = ["env", "--default-signal=INT", *command(overrides, bare)]
    return subprocess.Popen(words, cwd=ROOT, start_new_session=True, **quiet)


def disturb(overrides, output, how, delay, bare=False):
    """Strike a fresh run, earlier each time that it finishes first. Returns the delay that hit."""
    while strike(overrides, how, delay, bare) == 0:
        assert delay > 1, f"{how} does not stop a run"
        shutil.rmtree(output)
        delay /= 2
    return delay


def strike(overrides, how, delay, bare):
    """Start a run, and after `delay` seconds kill "all" of it, only its "parent" or one "job", or
    press "ctrl-c". Returns its exit status."""
    process = start(overrides, bare)
    time.sleep(delay)
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        family = [
            psutil.Process(process.pid),
            *psutil.Process(process.pid).children(recursive=True),
        ]
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        for victim in {"all": family, "parent": family[:1], "job": family[-1:], "ctrl-c": []}[how]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
    return process.wait(300)


def finished_bytes(output):
    """What `latest` holds, but for the report's times."""
    assert Run(output / "latest").manifest.scenes
    return contents(output / "latest") | {"report.html": b""}


def leftovers(output):
    return [*output.glob("store/*/*.*"), *output.glob("runs/.*")]
