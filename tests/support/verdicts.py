"""Read the submissions under tests/verdicts."""

import re
import tomllib

from grader.exercise import catalog
from support import REPOSITORY_ROOT

VERDICTS_DIRECTORY = REPOSITORY_ROOT / "tests/verdicts"


def read_verdict_file(path, exercise):
    """Return the expected verdict, from the TOML in the header comment of `path`, and the sources of its cells.

    The markers `# %% given` and `# %% solution` expand to `exercise`'s provided code and solution.
    """
    header, *sections = re.split(r"^# %% ?(.*)\n", path.read_text(), flags=re.MULTILINE)
    sources_by_marker = {
        "given": "\n".join(cell.source for cell in catalog.find_exercise(exercise).provided_cells),
        "solution": (REPOSITORY_ROOT / "solutions" / exercise / "solution.py").read_text(),
    }
    cells = []
    for marker, source in zip(sections[::2], sections[1::2], strict=True):
        if marker == "[markdown]":
            cells.append("md:\n" + strip_comment_markers(source))
        else:
            cells.append(sources_by_marker.get(marker, source))
    return tomllib.loads(strip_comment_markers(header)), cells


def strip_comment_markers(text):
    return re.sub(r"^# ?", "", text, flags=re.MULTILINE)
