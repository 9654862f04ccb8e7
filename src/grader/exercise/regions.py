"""Split a cell into its marked regions, and replace its solution regions with stubs."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator

from grader.exercise.markers import LINE_MARKER, RegionError, find_delimiter
from grader.exercise.starter_parser import strip_magics
from grader.submission.name_analysis import iter_bindings

ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"
_ASSIGNMENT_OR_RETURN = re.compile(r"([\w.,\[\]'\" ()]+?\s*=|return\b)(?!=)")
_PROMPT_DELIMITER = re.compile(r"""\s*(\"{3}|'{3});?\s*#\s*(BEGIN|END) PROMPT\s*""")


def split_regions(source: str, region_name: str) -> Iterator[tuple[str | None, list[str]]]:
    """Yield `(marker, lines)` for each segment of `source`. Raise RegionError if a delimiter is unpaired.

    `marker` is the line that opens the region `region_name`, or None for a segment outside any such region.
    """
    marker: str | None = None
    lines: list[str] = []
    for line in source.split("\n"):
        if not (delimiter := find_delimiter(line, region_name)):
            lines.append(line)
            continue
        if delimiter.is_opening and marker is not None:
            raise RegionError(f"BEGIN {region_name} has no END {region_name} before it")
        if not delimiter.is_opening and marker is None:
            raise RegionError(f"END {region_name} has no BEGIN {region_name} before it")
        region_lines = [delimiter.text_before] if delimiter.text_before else []
        yield marker, lines if delimiter.is_opening else lines + region_lines
        marker, lines = (line, region_lines) if delimiter.is_opening else (None, [])
    if marker is not None:
        raise RegionError(f"BEGIN {region_name} has no END {region_name}")
    yield None, lines


def remove_regions(source: str, region_name: str) -> str:
    return "\n".join(line for marker, lines in split_regions(source, region_name) if marker is None for line in lines)


def strip_region_markers(source: str, region_name: str) -> str:
    return "\n".join(line for _, lines in split_regions(source, region_name) for line in lines)


def has_solution(source: str, is_code: bool) -> bool:
    has_line_marker = is_code and any(LINE_MARKER.fullmatch(line) for line in source.split("\n"))
    return has_line_marker or any(marker for marker, _ in split_regions(source, "SOLUTION"))


def unwrap_solution_regions(source: str, is_code: bool) -> str:
    """Return `source` with its solution code, but without the solution markers or the prompt regions."""
    output_lines, is_in_prompt = [], False
    for line in strip_region_markers(source, "SOLUTION").split("\n"):
        if is_code and (prompt_match := _PROMPT_DELIMITER.fullmatch(line)):
            is_in_prompt = prompt_match[2] == "BEGIN"
        elif not is_in_prompt:
            marker_match = LINE_MARKER.fullmatch(line) if is_code else None
            output_lines.append(marker_match["indent"] + marker_match["code"] if marker_match else line)
    return "\n".join(output_lines).strip("\n")


def make_text_stub(source: str) -> str:
    """Return the text `source` without its mark scheme, and with ANSWER_PLACEHOLDER for each solution region."""
    segments = split_regions(remove_regions(source, "MARK SCHEME"), "SOLUTION")
    return "\n".join(line for marker, lines in segments for line in ([ANSWER_PLACEHOLDER] if marker else lines)).strip()


def replace_solutions_with_stubs(source: str, checked_names: Collection[str]) -> str:
    """Return the code `source` without its mark scheme, and with stubs for its solution regions and marked lines."""
    output_lines = []
    for marker, lines in split_regions(_collapse_marked_statements(remove_regions(source, "MARK SCHEME")), "SOLUTION"):
        if marker is None:
            for line in lines:
                if not _PROMPT_DELIMITER.fullmatch(line):
                    output_lines += _make_line_stub(line)
        elif "NO PROMPT" not in marker:
            output_lines += _make_region_stubs(lines, checked_names)
    return "\n".join(output_lines).strip("\n") or "..."


def _collapse_marked_statements(source: str) -> str:
    """Reduce each simple statement whose first or last line has `# SOLUTION` to a single marked line.

    A marker on a line in between hides that line alone, such as one argument.
    """
    lines = source.split("\n")
    try:
        nodes = list(ast.walk(ast.parse(strip_magics(source))))
    except SyntaxError:
        return source
    statements = [node for node in nodes if isinstance(node, ast.stmt) and not hasattr(node, "body")]
    for start, stop in sorted(((node.lineno - 1, node.end_lineno or 0) for node in statements), reverse=True):
        if stop - start <= 1:
            continue
        if marker_match := LINE_MARKER.fullmatch(lines[start]) or LINE_MARKER.fullmatch(lines[stop - 1]):
            lines[start:stop] = [f"{lines[start].partition('#')[0]}  # SOLUTION{marker_match['no_prompt'] or ''}"]
    return "\n".join(lines)


def _make_line_stub(line: str) -> list[str]:
    """Return the lines that replace `line` in the starter: itself, a stub if it is marked, or none for NO PROMPT."""
    if not (marker_match := LINE_MARKER.fullmatch(line)):
        return [line]
    if marker_match["no_prompt"]:
        return []
    target = _ASSIGNMENT_OR_RETURN.match(marker_match["code"])
    is_balanced = target and target[0].count("(") == target[0].count(")")  # otherwise the `=` is a keyword argument's
    return [f"{marker_match['indent']}{target[0]} ..." if target and is_balanced else f"{marker_match['indent']}..."]


def _make_region_stubs(lines: list[str], checked_names: Collection[str]) -> list[str]:
    """Return a stub for each of `checked_names` that `lines` defines, or a bare `...` if there is none."""
    first_code_line = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    indent = first_code_line.removesuffix(first_code_line.lstrip())
    try:
        statements = [] if indent else ast.parse(strip_magics(textwrap.dedent("\n".join(lines)))).body
    except SyntaxError:  # the region is only part of a statement
        statements = []
    stubs: dict[str, str] = {}
    for node in statements:
        if isinstance(node, ast.FunctionDef) and node.name in checked_names:
            stubs[node.name] = f"def {node.name}({', '.join(argument.arg for argument in node.args.args)}):\n    ..."
        elif isinstance(node, ast.ClassDef) and node.name in checked_names:
            stubs[node.name] = f"class {node.name}:\n    ..."
        elif isinstance(node, ast.Assign):
            read_names = {child.id for child in ast.walk(node.value) if isinstance(child, ast.Name)}
            stubs |= {
                name: f"{name} = ..."
                for name, _ in iter_bindings(node)
                if name in checked_names and name not in read_names
            }
    return list(stubs.values()) or [f"{indent}..."]
