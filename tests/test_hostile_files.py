import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from parsers import OPTIONS, PARSERS, RECORD

from dss_core import DataError
from dss_core.formats import lists, tensor

PIECES = [
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\0",
    b"\0\0\x80\x7f",
    b"999999999999",
    b"9" * 400,
    b"[" * 5000,
    b"-1",
    b"nan",
    b"[",
    b'"',
    b"\n",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PARSERS)
def test_a_mutated_file_is_read_or_refused_in_little_memory(tmp_path, name):
    (write, read), path, rng = PARSERS[name], tmp_path / name, np.random.default_rng(0)
    write(path)
    read(path)
    valid = path.read_bytes()
    tracemalloc.start()
    try:
        for trial in range(300):
            data, at = bytearray(valid), int(rng.integers(len(valid)))
            piece = PIECES[trial % len(PIECES)] if trial % 3 else rng.bytes(1)
            data[at : len(data) if trial % 7 == 0 else at + min(len(piece), 4)] = piece
            path.unlink()
            path.write_bytes(data)
            with suppress(DataError):
                read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


numbers = st.sampled_from(["f2", "f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "?"])


@given(
    st.lists(
        st.tuples(st.text(max_size=9), arrays.arrays(numbers, arrays.array_shapes(min_side=0))),
        min_size=1,
        max_size=3,
    )
)
def test_tensors_round_trip(tmp_path_factory, named):
    path = tmp_path_factory.mktemp("tensor") / "a.tensor"
    tensor.write(path, named)
    with path.open("ab") as file:
        file.write(b"\x01\x04\0\0\0" + bytes(8) + b"rank 0 ends the file")
    described = [
        [(name, a.dtype, a.shape, a.tobytes()) for name, a in each]
        for each in (named, tensor.read(path))
    ]
    assert described[0] == described[1]


def test_tensor_layout(tmp_path):
    tensor.write(tmp_path / "a.tensor", [("d", np.float32([[1], [2]]))])
    header = b"\x01" + np.int32([4, 1]).tobytes() + b"d" + np.int32([2, 2, 1]).tobytes()
    assert (tmp_path / "a.tensor").read_bytes() == header + np.float32([1, 2]).tobytes()


@given(st.lists(st.lists(st.booleans(), max_size=5), max_size=4), st.randoms())
def test_box_lists_round_trip(tmp_path_factory, flags, random):
    path, records = tmp_path_factory.mktemp("list") / "a.list", []
    for positive in flags:
        rows = np.frombuffer(
            bytearray(random.randbytes(len(positive) * OPTIONS.row.itemsize)), OPTIONS.row
        )
        rows["has_target"] = positive
        for field in ("regression", "regression2d", "orientation"):
            rows[field][rows["has_target"] == 0] = 0
        records.append((RECORD, rows))
    lists.write_box_list(path, records)
    assert [rows.tobytes() for _, rows in lists.read_box_list(path, OPTIONS)] == [
        rows.tobytes() for _, rows in records
    ]
