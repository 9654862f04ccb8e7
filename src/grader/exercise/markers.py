"""Recognize the nbgrader and Otter markers that hide text from students, and misspellings of them."""

import re
from typing import NamedTuple

REGION_NAMES = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
# Otter allows any text after `# SOLUTION`.
LINE_MARKER = re.compile(r"(?P<indent>\s*)(?P<code>.*?)\s*#\s*SOLUTION(?P<no_prompt> NO PROMPT)?.*")
_MISSPELLED_DELIMITER = re.compile(
    r"(^\W*|#+\s*)(begin|end)[\s_-]*(solution|hidden[\s_-]*test|mark[\s_-]*scheme)s?( no prompt)?\s*($|[^\w\s])",
    re.IGNORECASE,
)
_MISSPELLED_LINE_MARKER = re.compile(r"^\s*[^#\s].*#\s*solution( no prompt)?\s*(\(.*\))?\s*$", re.IGNORECASE)


class RegionError(Exception):
    """A cell's markers are unpaired or misspelled, so the text that students may see cannot be determined."""


class Delimiter(NamedTuple):
    """The BEGIN or END marker of a region."""

    is_opening: bool
    text_before: str  # the text before the marker on its line, which is part of the region


def find_delimiter(line: str, region_name: str) -> Delimiter | None:
    """Return the delimiter of the region `region_name` in `line`, or None. As in nbgrader, it may be at any column."""
    matches = list(re.finditer(rf"(BEGIN|END) {region_name}", line)) if region_name in line else []
    if not matches:
        return None
    if len(matches) > 1:
        raise RegionError(f"put BEGIN {region_name} and END {region_name} on lines of their own: {line.strip()[:100]}")
    text_before = re.sub(r"(#+|<!--|=+)?\s*$", "", line[: matches[0].start()]).rstrip()
    return Delimiter(matches[0][1] == "BEGIN", text_before if re.search(r"\w", text_before) else "")


def validate_spelling(source: str, is_code: bool) -> None:
    """Raise RegionError if `source` has a misspelled marker, because the text that it marks would be released."""
    for line in source.split("\n"):
        if any(f"{keyword} {name}" in line for keyword in ("BEGIN", "END") for name in REGION_NAMES):
            continue
        is_misspelled_line_marker = is_code and _MISSPELLED_LINE_MARKER.match(line) and not LINE_MARKER.fullmatch(line)
        if _MISSPELLED_DELIMITER.search(line) or is_misspelled_line_marker:
            raise RegionError(
                f"`{line.strip()[:100]}` looks like a marker, but is none, so students would see what it marks. Write "
                "BEGIN or END with SOLUTION, HIDDEN TESTS or MARK SCHEME, or `# SOLUTION`, in capitals; or reword it"
            )
