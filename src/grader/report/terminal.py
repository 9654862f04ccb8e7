"""Print a short, coloured summary of a Result."""

import textwrap
from pathlib import Path

from rich.console import Console
from rich.text import Text

from grader.report.text import (
    STATUS_LABELS,
    format_pending_points,
    format_question_score,
    format_total_score,
    to_single_line,
)
from grader.result import Finding, FindingId, Result

_STATUS_COLORS = {"passed": "green", "failed": "red", "blocked": "yellow", "review": "cyan"}
_MAX_FINDINGS = 3


def create_console(stderr: bool = False) -> Console:
    """Return a console that does not interpret markup or emoji codes, which user text could contain."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_result(result: Result, report_path: Path | None) -> None:
    console = create_console()
    file_label = "" if result.file == "." else f"{to_single_line(result.file)}  "  # "." is a project's directory
    title = Text.assemble((file_label, "bold"), f"{to_single_line(result.exercise)}  ")
    console.print(title.append(format_total_score(result), f"bold {_STATUS_COLORS[result.status]}"), soft_wrap=True)
    id_width = max((len(question.id) for question in result.questions), default=0)
    for question in result.questions:
        status = (f"{STATUS_LABELS[question.status]:<10}", _STATUS_COLORS[question.status])
        console.print(Text.assemble(f"  {question.id:<{id_width}}  ", status, f"  {format_question_score(question)}"))
    problems = [finding for finding in result.findings if not finding.is_note]
    for finding in problems[:_MAX_FINDINGS]:
        _print_finding(console, finding)
    console.print()
    if len(problems) > _MAX_FINDINGS:
        console.print(f"{len(problems) - _MAX_FINDINGS} more to fix: see the report.")
    for note in (finding for finding in result.findings if finding.is_note):
        message = f"Note: {note.title} ({note.location})." if note.location else f"Note: {note.title}."
        if note.id == FindingId.REVIEW:
            message += f" {note.next_step}"
        console.print(to_single_line(message), style="dim")
    if pending_points := format_pending_points(result):
        console.print(pending_points, style="dim")
    if report_path:
        console.print(f"Report: {to_single_line(str(report_path))}", soft_wrap=True)


def _print_finding(console: Console, finding: Finding) -> None:
    location = to_single_line(finding.location)
    console.print(Text.assemble("\n", (to_single_line(finding.title), "bold red"), (f"  {location}", "bold")))
    next_step = finding.next_step and f"Next: {finding.next_step}"
    for paragraph, style in ((finding.source, "cyan"), (finding.message, ""), (next_step, "")):
        if paragraph:
            wrapped_text = textwrap.fill(
                to_single_line(paragraph), min(console.width, 100), initial_indent="  ", subsequent_indent="  "
            )
            console.print(Text(wrapped_text, style), soft_wrap=True)
