"""Problems that the user can fix, which are shown without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dss_core.errors import DataError


class Refusal(Exception):
    """The run cannot start or finish, for the reason given."""


@contextmanager
def reported() -> Iterator[None]:
    """End the process with status 2 and the message of any such problem."""
    try:
        yield
    except (Refusal, DataError, OSError) as error:
        print(f"dss: {error}", file=sys.stderr)
        raise SystemExit(2) from None
