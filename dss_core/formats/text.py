"""Text files: matrices of numbers, and JSON."""

from pathlib import Path

import msgspec
import numpy as np

from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath, reading

_SEPARATORS = str.maketrans(",;[]()", "      ")


def read_lines(
    path: StrPath, meaning: str, may_have_header: bool = False
) -> dict[int, list[float]]:
    """By line number, the numbers of each line that has any. Spaces, commas, semicolons and
    brackets all separate them, and # starts a comment. `meaning` says what the file should hold."""
    lines = {}
    with reading(path):
        for number, line in enumerate(Path(path).read_text("utf-8-sig").splitlines(), 1):
            try:
                numbers = list(map(float, line.partition("#")[0].translate(_SEPARATORS).split()))
            except ValueError:
                if may_have_header and number == 1 and line.lstrip(' "')[:1].isalpha():
                    continue
                raise ValueError(f"line {number}: expected {meaning}, not {line[:80]!r}") from None
            if numbers:
                lines[number] = numbers
    return lines


def read_matrix(path: StrPath, *shapes: tuple[int, int]) -> Array:
    """A float64 matrix of one of `shapes`, written row by row on any number of lines."""
    wanted = " or ".join(f"{rows}×{columns}" for rows, columns in shapes)
    lines = read_lines(path, f"the numbers of a {wanted} matrix")
    numbers = np.array([number for line in lines.values() for number in line])
    for rows, columns in shapes:
        if numbers.size == rows * columns:
            return numbers.reshape(rows, columns)
    raise DataError(path, f"expected a {wanted} matrix, and found {numbers.size} numbers")


def read_rows(path: StrPath, width: int, meaning: str) -> Array:
    """float64 [N, width], from a row to a line. `meaning` says what a row holds."""
    expected = f"{width} numbers ({meaning})"
    lines = read_lines(path, expected)
    for number, line in lines.items():
        if len(line) != width:
            raise DataError(path, f"line {number}: expected {expected}, and found {len(line)}")
    return np.reshape(list(lines.values()), (-1, width))


def as_json(value: object) -> bytes:
    """The content of a JSON file that people read too."""
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def count_of(number: int, noun: str) -> str:
    """As in "1 scene" and "1,200 scenes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
