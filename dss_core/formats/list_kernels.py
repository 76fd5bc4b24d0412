"""The one loop over a box list's rows that NumPy cannot do: each row's length is inside it."""

from dss_core.arrays import Array
from dss_core.jit import kernel


@kernel
def unpack_rows(data: Array, flag: int, rows: Array) -> int:
    """Fill uint8 `rows` from `data`, where a row ends at byte `flag` if that is 0.

    Returns the bytes used, or -1 if `data` is too short or a flag is not 0 or 1.
    """
    offset = 0
    for i in range(len(rows)):
        if offset + flag >= len(data) or data[offset + flag] > 1:
            return -1
        size = rows.shape[1] if data[offset + flag] else flag + 1
        if offset + size > len(data):
            return -1
        source = data[offset : offset + size]
        row = rows[i]
        for j in range(size):
            row[j] = source[j]
        offset += size
    return offset
