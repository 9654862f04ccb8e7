"""Read the scripts of jupytext and VS Code, which comment out each magic. Any other script passes through as it is."""

import re
from itertools import takewhile

from msgspec.structs import replace

from grader.submission.script_splitter import Cell, is_commented_operator, split_script, uncomment_line

_HEADER = re.compile(r"^# +jupytext:", re.MULTILINE)
_PERCENT_MARKER = re.compile(r"^#[ \t]*%%(?:\s|$)", re.MULTILINE)
_LIGHT_MARKER = re.compile(r"# (\+( .*)?|-)$")
_LANGUAGE = re.compile(r'# (?:%%|\+) .*\blanguage="(\w+)"')
_MAGIC_ARGUMENTS = re.compile(r'\bmagic_args="([^"]*)"')
# jupytext keeps the indentation before the "# ", and VS Code after it. VS Code's editor also accepts "#!%".
_COMMENT = r"([ \t]*)#(?: |!(?=%))([ \t]*(?:{}).*)"
_ANY_MAGIC = re.compile(_COMMENT.format(r"%%?[A-Za-z]|![A-Za-z.~$/{]|\w+ *= *[%!][A-Za-z]"))
# Without a header, a comment may be the student's own. Only the magics that run or write Python code are restored.
_CODE_MAGIC = re.compile(
    _COMMENT.format(r"(?:\w+ *= *)?%(?:time|prun|run) |\w+ *= *%timeit |%%(?:time|timeit|prun|capture|writefile)\b")
)
_TIMED_TARGET = re.compile(r"%(?:time|prun) +(\w+) *=(?!=)")
_ASSIGNED_NAME = re.compile(r"^[ \t]*(\w+) *=(?!=| *(?:\.\.\.|None)\s)", re.MULTILINE)


def extract_cells(text: str) -> tuple[list[Cell], bool]:
    """Return the cells as `split_script` does, with commented magics restored."""
    has_header = bool(_HEADER.search(text))
    if not has_header and not _PERCENT_MARKER.search(text):
        return split_script(text)
    lines = text.split("\n")
    # A line that was commented out in favour of another assignment to the same name stays a comment.
    assigned_names = set() if has_header else set(_ASSIGNED_NAME.findall(text + "\n"))
    _restore_magics(lines, _ANY_MAGIC if has_header else _CODE_MAGIC, assigned_names)
    cells, has_markers = split_script("\n".join(lines), _find_light_magic_cells(lines))
    if has_markers:
        cells = [_restore_language(cell, lines) for cell in cells]
    return cells, has_markers


def _restore_magics(lines: list[str], pattern: re.Pattern[str], assigned_names: set[str]) -> None:
    """Uncomment in place each line of a code cell that `pattern` matches, and the lines that continue it."""
    is_code, is_continued = True, False
    for index, line in enumerate(lines):
        if _PERCENT_MARKER.match(line) or _LIGHT_MARKER.match(line):
            is_code = not re.search(r"\[(markdown|md|raw)\]|language=|active=", line)
        elif is_continued or is_commented_operator(lines[index - 1], line):
            lines[index] = re.sub(r"^([ \t]*)# ", r"\1", line)
        elif is_code and (match := pattern.fullmatch(line)) and assigned_names.isdisjoint(_TIMED_TARGET.findall(line)):
            lines[index] = match[1] + match[2]
        is_continued = lines[index] != line and line.endswith("\\")


def _find_light_magic_cells(lines: list[str]) -> list[range]:
    """Return the extent of each cell magic: to the next marker if one opened the cell, else to the next paragraph."""
    magic_cells: list[range] = []
    for start, line in enumerate(lines):
        if line.startswith("%%") and not (magic_cells and start in magic_cells[-1]):
            is_explicit = start > 0 and lines[start - 1].startswith("# +")
            stop = start + 1
            while stop < len(lines) and not _LIGHT_MARKER.match(lines[stop]):
                if not is_explicit and not lines[stop - 1].strip() and lines[stop][:1].strip():
                    break
                stop += 1
            magic_cells.append(range(start, stop))
    return magic_cells


def _restore_language(cell: Cell, lines: list[str]) -> Cell:
    """Restore the magic of a cell such as `%%bash`. jupytext moves it to the marker and comments out the body."""
    marker = lines[cell.first_line - 2] if cell.first_line > 1 else ""
    language = None if cell.is_text else _LANGUAGE.match(marker)
    if not language or language[1] == "python":
        return cell
    arguments = "".join(_MAGIC_ARGUMENTS.findall(marker))
    body = map(uncomment_line, takewhile(lambda line: line.startswith("#"), cell.source.split("\n")))
    source = "\n".join([f"%%{language[1]} {arguments}".rstrip(), *body])
    return replace(cell, source=source, first_line=cell.first_line - 1)
