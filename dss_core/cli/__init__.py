"""The `dss` command, Hydra composition, and what the Snakefile calls."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from dss_core.errors import DataError, Refusal

BUNDLE = Path(__file__).parent / "bundle"  # the Snakefile, conf/ and workflow/


@contextmanager
def reported(console: TextIO | None = None) -> Iterator[None]:
    """End the process with status 2 and the message of any problem that the user can mend."""
    try:
        yield
    except (Refusal, DataError, OSError) as error:
        print(f"dss: {error}", file=console or sys.stderr, flush=True)
        raise SystemExit(2) from None
