import sys

import lmdb
import numpy as np
import pytest
from workflows import call

from dss_core.formats import database

# Python with 1 GiB of address space to spare, as under `ulimit -v`.
LIMITED = """
import resource, sys
from pathlib import Path
from dss_core.formats import database
path = Path(sys.argv[1])
limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def limited(code, path):
    return call(sys.executable, "-c", LIMITED + code, path).stdout.strip()


@on_linux
def test_writing_under_a_limit_gives_the_same_bytes(tmp_path):
    records = "((b'%03d' % i, bytes([i]) * 700_001) for i in range(200))"  # three commits
    limited(f"database.write(path, {records})", tmp_path / "limited")
    database.write(tmp_path / "free", eval(records))
    written = [(tmp_path / name / "data.mdb").read_bytes() for name in ("limited", "free")]
    assert np.array_equal(*(np.frombuffer(data, np.uint8) for data in written))
    with lmdb.open(str(tmp_path / "limited"), readonly=True) as stored, stored.begin() as reader:
        found = [(key, len(record), record[-1]) for key, record in reader.cursor()]
    assert found == [(b"%03d" % i, 700_001, i) for i in range(200)]


@on_linux
def test_reading_under_a_limit_what_was_written_with_a_huge_map(tmp_path):
    with lmdb.open(str(tmp_path), map_size=2**40) as stored, stored.begin(write=True) as writer:
        writer.put(b"key", b"record")
    assert limited("print(database.Database(path)[b'key'])", tmp_path) == "b'record'"


@pytest.mark.parametrize("size", [0, 1400, 2040, 4090])
def test_the_map_holds_records_that_waste_most_of_their_pages(tmp_path, size):
    database.write(tmp_path / "db", ((b"%05d" % i, bytes(size)) for i in range(20_000)))
    stored = database.Database(tmp_path / "db")
    assert len(stored.keys) == 20_000
    assert stored[b"19999"] == bytes(size)
