"""The error raised for a file that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

StrPath = str | PathLike[str]


class DataError(ValueError):
    """A file is missing, damaged or not what it should be."""

    def __init__(self, path: StrPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path = Path(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Blame `path` for any error inside that its content or absence could cause."""
    try:
        yield
    except DataError:
        raise
    except OSError as error:
        raise DataError(path, error.strerror or str(error)) from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise DataError(path, str(error)) from error
