"""Tables of boxes, in CSV or JSON, as people and spreadsheets save them."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dss_core.errors import StrPath, reading

_NUMBERS = ("x", "y", "z", "length", "width", "height")
_ANGLES = {"yaw": 1.0, "yaw_degrees": math.pi / 180}
_REQUIRED = {"class", *_NUMBERS}
_EXPECTED = f"class, {', '.join(_NUMBERS)}, and optionally frame and yaw or yaw_degrees"


class Row(NamedTuple):
    place: str  # in the file, for messages
    frame: str  # empty if the table has no such column
    name: str  # empty in a row that only says that its frame has no objects
    numbers: list[float]  # centre x, y, z; length, width, height; yaw in radians, or NaN


def read(path: StrPath) -> list[Row]:
    with reading(path):
        try:
            text = Path(path).read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None
        is_json = Path(path).suffix.lower() == ".json"
        records = _json_records(text) if is_json else _csv_records(text)
        try:
            return [_row(place, record) for place, record in records]
        except csv.Error as error:
            raise ValueError(str(error)) from error


def _column(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().casefold())


def _json_records(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    records = json.loads(text)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"expected a list of objects with {_EXPECTED}")
    for number, record in enumerate(records, 1):
        yield f"entry {number}", {_column(key): value for key, value in record.items()}


def _csv_records(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The rows below the header, which is the first line that names every required column."""
    lines = list(io.StringIO(text))
    for skipped, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [_column(cell) for cell in cells]
            if _REQUIRED.issubset(header):
                yield from _rows_below(header, lines[skipped + 1 :], delimiter, skipped + 1)
                return
    raise ValueError(f"no line is a header with the columns {_EXPECTED}")


def _rows_below(
    header: list[str], lines: list[str], delimiter: str, skipped: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"the column {twice[0]} is there twice")
    width = max(i for i, name in enumerate(header) if name) + 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in reader:
        place = f"line {skipped + reader.line_num}"
        cells = [cell.strip() for cell in cells]
        if any(cells[width:]):
            raise ValueError(f"{place} has more cells than the header; are there decimal commas?")
        if any(cells[2:]) and len(cells) < width:
            raise ValueError(f"{place} has {len(cells)} cells, and the header {width}")
        if any(cells) and [_column(cell) for cell in cells] != header:
            yield place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _number(place: str, column: str, value: Any) -> float:
    try:
        # No room is a thousand metres long, so a comma is a decimal one.
        number = float(str(value).replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e4:
        raise ValueError(
            f"{place}: {column} must be a number, in metres or an angle, not {value!r}"
        )
    return number


def _row(place: str, record: dict[str, Any]) -> Row:
    # Anything else could be a misspelt yaw or frame, which must not pass for an absent one.
    unknown = record.keys() - {"", "frame", *_REQUIRED, *_ANGLES}
    if unknown and not ("frame" in record and _ANGLES.keys() & record):
        raise ValueError(f"unknown column {min(unknown)!r}; the columns are {_EXPECTED}")
    frame = _text(record.get("frame"))
    name = _text(record.get("class"))
    if "frame" in record and not frame:
        raise ValueError(f"{place} has no frame")
    if not name and all(record.get(column) in ("", None) for column in _NUMBERS):
        return Row(place, frame, "", [])
    if not name:
        raise ValueError(f"{place} has no class")
    numbers = [_number(place, column, record.get(column, "")) for column in _NUMBERS]
    if not 0 < min(numbers[3:]) <= max(numbers[3:]) <= 30:
        raise ValueError(
            f"{place}: sizes must be metres, above 0 and at most 30, not {numbers[3:]}"
        )
    angles = [column for column in _ANGLES if record.get(column) not in ("", None)]
    if len(angles) > 1:
        raise ValueError(f"{place} has both yaw and yaw_degrees")
    yaw = _number(place, angles[0], record[angles[0]]) * _ANGLES[angles[0]] if angles else math.nan
    if abs(yaw) > 2 * math.pi + 0.01:
        raise ValueError(f"{place}: yaw is over a whole turn; for degrees, call it yaw_degrees")
    return Row(place, frame, name, [*numbers, yaw])
