"""Stored volumes: Zarr arrays [N, channels, gx, gy, gz], with one zstd chunk per volume."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath, reading


def write(
    path: StrPath,
    shape: Sequence[int],
    dtype: str,
    batches: Iterable[Array],
    attributes: dict[str, Any],
) -> None:
    """Store `batches` of volumes, which together have `shape`, one after another."""
    array = zarr.create_array(
        str(path),
        shape=tuple(shape),
        chunks=(1, *shape[1:]),
        dtype=dtype,
        compressors=ZstdCodec(level=1, checksum=True),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    start = 0
    for batch in batches:
        array[start : start + len(batch)] = batch
        start += len(batch)


class StoredVolumes:
    """Reads volumes by row. Zarr itself would read a lost chunk as zeros; this refuses it."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        with reading(path):
            self._array = zarr.open_array(str(path), mode="r")
        self.shape = self._array.shape
        self.dtype = self._array.dtype
        self.attributes = dict(self._array.attrs)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> Array:
        for row in np.atleast_1d(np.arange(len(self))[rows]).tolist():
            if not (self.path / self._array.metadata.encode_chunk_key((row, 0, 0, 0, 0))).is_file():
                raise DataError(self.path, f"the chunk of volume {row} is missing")
        try:
            return np.asarray(self._array[rows])
        except (RuntimeError, ValueError) as error:
            raise DataError(self.path, f"a chunk is damaged: {error}") from error
