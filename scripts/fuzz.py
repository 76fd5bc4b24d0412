"""Fuzz our parsers: a file must be read, or refused with DataError.

pip install atheris; python scripts/fuzz.py [-max_total_time=300] [other libFuzzer flags]
"""

import gc
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from types import FunctionType

import atheris

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from parsers import PARSERS

from dss_core import DataError

NAMES = list(PARSERS)


def instrument():
    """Function by function, since atheris's import hook does not see an editable install."""
    for value in gc.get_objects():
        is_ours = type(value) is FunctionType and (value.__module__ or "").startswith("dss_core")
        if is_ours and "dss_core" in value.__code__.co_filename:
            atheris.instrument_func(value)


def main(folder):
    def read_one(data):
        """The first byte chooses the parser."""
        name = NAMES[data[0] % len(NAMES)] if data else NAMES[0]
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_bytes(data[1:])
        with suppress(DataError):
            PARSERS[name][1](folder / name)

    (folder / "corpus").mkdir()
    for number, (name, (write, read)) in enumerate(PARSERS.items()):
        write(folder / name)
        read(folder / name)
        (folder / "corpus" / name).write_bytes(bytes([number]) + (folder / name).read_bytes())
    instrument()
    warnings.simplefilter("ignore")
    flags = ["-max_total_time=300", "-timeout=10", f"-artifact_prefix={tempfile.gettempdir()}/"]
    atheris.Setup([sys.argv[0], *flags, *sys.argv[1:], str(folder / "corpus")], read_one)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
