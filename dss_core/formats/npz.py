"""Compressed `.npz` files, written many times as fast as by `np.savez_compressed`."""

import zipfile
from pathlib import Path

import numpy as np
from isal import isal_zlib

from dss_core.arrays import Array

_RAW_STREAM = -15  # zlib's number for a stream without a header, as in a zip file


def write_compressed(path: Path, name: str, array: Array) -> None:
    """One array, which `np.load(path)[name]` gives back."""
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(f"{name}.npy", "w", force_zip64=True) as member,
    ):
        # zipfile has no option for another library's compressor.
        vars(member)["_compressor"] = isal_zlib.compressobj(1, wbits=_RAW_STREAM)
        np.lib.format.write_array(member, array)
