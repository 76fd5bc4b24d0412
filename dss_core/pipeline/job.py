"""One job in one process: `python -m dss_core.pipeline.job JOB_FILE THREADS LOG_FILE`."""

import importlib
import logging
import sys
from pathlib import Path

import msgspec

from dss_core.errors import DataError
from dss_core.pipeline import schedule
from dss_core.pipeline.context import Context, log
from dss_core.pipeline.records import Job
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.stage_table import PUBLISH, all_stages
from dss_core.pipeline.store import Store


def run(job: Job, threads: int) -> None:
    store = Store(Path(job.config.output))
    if job.stage == PUBLISH:
        from dss_core.pipeline.publish import publish

        return publish(Context(job, store, store.runs / job.key, threads))

    def fill(folder: Path) -> None:
        stage = next(stage for stage in all_stages(job.config) if stage.name == job.stage)
        module, _, function = stage.function.partition(".")
        stage_module = importlib.import_module(f"dss_core.pipeline.stages.{module}")
        getattr(stage_module, function)(Context(job, store, folder, threads))

    made = store.build(job.stage, job.key, job.device, fill)
    log.debug("%s %s on %s", "made" if made else "another run made", job.key, job.device)


def main(job_file: str, threads: str, log_file: str) -> int:
    job = msgspec.msgpack.decode(Path(job_file).read_bytes(), type=Job)
    console = logging.StreamHandler()
    console.setLevel(logging.INFO)
    for handler in (console, logging.FileHandler(log_file)):
        handler.setFormatter(logging.Formatter(f"dss: {job.name}: %(message)s"))
        log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        run(job, int(threads))
    except (Refusal, DataError, OSError) as error:
        log.debug("%s", error, exc_info=True)
        try:
            Path(schedule.REFUSAL).write_text(f"dss: {error}")
        except OSError:  # the disk may be full
            print(f"dss: {error}", file=sys.stderr)
        return 1
    except Exception:
        log.exception("failed")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
