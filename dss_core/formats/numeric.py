"""NumPy's and MATLAB's own files."""

from pathlib import Path
from typing import Any

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading


def read_mat(path: StrPath) -> dict[str, Any]:
    """Structs become dicts, and arrays of them lists; dimensions of size 1 are dropped."""
    import scipy.io

    with reading(path), Path(path).open("rb") as file:
        try:
            return scipy.io.loadmat(file, simplify_cells=True)
        except NotImplementedError:
            raise ValueError("MATLAB's v7.3 files are not read; save it with -v7") from None
        except Exception as error:  # SciPy raises many kinds for a damaged file
            raise ValueError(f"not a whole MATLAB file: {error}") from error


def is_structs(value: Any) -> bool:
    """Whether a value from `read_mat` is a struct array, or empty."""
    if isinstance(value, np.ndarray):
        return value.size == 0
    if isinstance(value, list):
        return all(isinstance(element, dict) for element in value)
    return isinstance(value, dict)


def structs(value: Any) -> list[dict[str, Any]]:
    """A struct array from `read_mat` as a list, also where it has one element or none."""
    return [value] if isinstance(value, dict) else list(value)


def read_npz(path: StrPath) -> dict[str, Array]:
    with reading(path), Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                return dict(archive)
        except Exception as error:
            raise ValueError(f"not a whole .npz file of plain arrays: {error}") from error


def read_npy(path: StrPath) -> Array:
    """A read-only view of the file."""
    with reading(path):
        try:
            return np.asarray(np.lib.format.open_memmap(path, "r"))
        except OSError:
            raise
        except Exception as error:
            raise ValueError(f"not a whole .npy file of a plain array: {error}") from error
