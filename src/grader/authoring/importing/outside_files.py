"""Find the files that a notebook reads from outside its directory, such as a course's shared `../data/`."""

import re
from collections.abc import Iterable
from pathlib import Path

from grader.authoring.notebook.referenced_files import resolve_file_patterns

_OUTSIDE_PATH = re.compile(r"""["'](?:\./)?((?:\.\./)+)([^"'\n]{1,300})["']""")


def find_outside_files(sources: Iterable[str], directory: Path) -> dict[str, Path]:
    """Return the files that a string in `sources` names by a path that leaves `directory`, by that path without `../`.

    A graded program that opens such a path gets the file that is stored under the shorter one.
    """
    files: dict[str, Path] = {}
    for source in sources:
        for parents, pattern in _OUTSIDE_PATH.findall(re.sub(r"^[ \t]*#.*", "", source, flags=re.MULTILINE)):
            base_directory = (directory / parents).resolve()
            files |= {path: base_directory / path for path in resolve_file_patterns([pattern], base_directory, ())}
    return files
