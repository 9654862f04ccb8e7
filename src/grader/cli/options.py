"""Options that several commands share."""

import math
from pathlib import Path
from typing import Annotated

import typer


def _validate_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise typer.BadParameter(f"expected a finite number of seconds above zero, not {seconds:g}")
    return seconds


EXERCISE_OPTION = typer.Option("--exercise", "-e", metavar="ID|PATH", help="The exercise's id or directory.")
TimeoutOption = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", callback=_validate_timeout, help="Override the exercise's timeout for each cell."),
]
SolutionsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="The directory of solutions and hidden checks. By default, solutions/ beside exercises/."
    ),
]
PublicOnlyOption = Annotated[bool, typer.Option("--public-only", help="Grade without the hidden checks and variants.")]
UnconfinedOption = Annotated[
    bool, typer.Option("--unconfined", help="Run submissions with your own permissions. Use only for trusted code.")
]


def _validate_encoding(name: str | None) -> str | None:
    try:
        b"a".decode(name or "utf-8", "replace")
    except (LookupError, ValueError):
        raise typer.BadParameter(f"expected a code page such as cp1250 or cp1252, not {name!r}") from None
    return name


EncodingOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_validate_encoding,
        help="The code page of a CSV file that is not in Unicode, such as cp1252.",
    ),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Also replace manually entered grades.")]
