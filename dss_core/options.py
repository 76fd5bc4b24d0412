"""The base of every group of options, and the ranges that their values are checked against."""

from typing import Annotated, Self

import msgspec
from msgspec import Meta

Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]
PositiveCount = Annotated[int, Meta(ge=1, le=1_000_000)]
Coordinate = Annotated[float, Meta(ge=-100, le=100)]  # metres
Length = Annotated[float, Meta(ge=0.001, le=100)]  # metres
Point = tuple[Coordinate, Coordinate, Coordinate]
Size = tuple[Length, Length, Length]


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A frozen group of options."""

    def checked(self) -> Self:
        """These options, if every value has its stated type and range."""
        return msgspec.convert(msgspec.to_builtins(self), type(self))
