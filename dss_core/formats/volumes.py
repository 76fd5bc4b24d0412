"""Stored volumes: Zarr arrays [N, channels, gx, gy, gz], with one zstd chunk per volume."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath, reading

_ZSTD: dict[str, Any] = {"level": 1, "checksum": True}


def write(
    path: StrPath,
    shape: Sequence[int],
    dtype: str,
    batches: Iterable[Array],
    attributes: dict[str, Any],
) -> None:
    """Store `batches` of volumes, which together have `shape`, one after another."""
    folder = Path(path)
    folder.mkdir(parents=True)
    files, chunk_key = _empty_array(tuple(shape), dtype, tuple(attributes.items()))
    for name, content in files.items():
        (folder / name).write_bytes(content)
    # Assigning to a Zarr array would copy each volume twice, and cost milliseconds for each call.
    compressor = numcodecs.Zstd(**_ZSTD)
    stored_type = np.dtype(dtype).newbyteorder("<")
    volumes = itertools.chain.from_iterable(batches)
    for row, volume in zip(range(shape[0]), volumes, strict=True):
        chunk = np.ascontiguousarray(volume, stored_type).reshape(shape[1:])
        (folder / chunk_key((row, 0, 0, 0, 0))).write_bytes(compressor.encode(chunk))


@lru_cache
def _empty_array(
    shape: tuple[int, ...], dtype: str, attributes: tuple[tuple[str, Any], ...]
) -> tuple[dict[str, bytes], Callable[[tuple[int, ...]], str]]:
    """The files that Zarr writes for an array before any chunk, and how it names a chunk's."""
    files: dict[str, Any] = {}
    array = zarr.create_array(
        files,
        shape=shape,
        chunks=(1, *shape[1:]),
        dtype=dtype,
        compressors=ZstdCodec(**_ZSTD),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=dict(attributes),
    )
    contents = {name: buffer.to_bytes() for name, buffer in files.items()}
    return contents, array.metadata.encode_chunk_key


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
