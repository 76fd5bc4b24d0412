"""The base of every group of options, and the ranges that their values are checked against."""

import re
from typing import Annotated, Self

import msgspec
from msgspec import Meta

Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]
PositiveCount = Annotated[int, Meta(ge=1, le=1_000_000)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Coordinate = Annotated[float, Meta(ge=-100, le=100)]  # metres
Length = Annotated[float, Meta(ge=0.001, le=100)]  # metres
Point = tuple[Coordinate, Coordinate, Coordinate]
Size = tuple[Length, Length, Length]

STAGE_GROUPS = ("stage", "export")  # the config groups whose choices are stages


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A frozen group of options."""

    def checked(self) -> Self:
        """These options, if every value has its stated type and range."""
        return msgspec.convert(msgspec.to_builtins(self), type(self))


def is_path_option(name: str) -> bool:
    """Whether an option, by its dotted name alone, holds a path."""
    ends_like_one = re.search(r"(^|[+._])(output|root|folder|file)$", name)
    return ends_like_one is not None and "aliases" not in name
