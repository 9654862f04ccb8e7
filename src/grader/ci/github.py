"""Format a result as a GitHub Actions job summary and annotations."""

import html
import json
import re
from collections.abc import Mapping

from grader.ci import result_summary
from grader.report import text
from grader.result import Finding, Result

_MAX_ANNOTATIONS = 10  # GitHub's limit for each level


def format_job_summary(result: Result) -> str:
    """Return the summary as Markdown. Findings are escaped inside <pre>, where no Markdown or HTML is rendered."""
    title = html.escape(text.to_single_line(result.exercise))
    lines = [f"<h2>{title}: {result_summary.format_score_headline(result)}</h2>", ""]
    if result.questions:
        lines += ["| Question | Status | Points |", "|---|---|---|"]
        for question in result.questions:
            status = "marked by a person, not counted here" if question.manual else text.STATUS_LABELS[question.status]
            lines.append(f"| `{question.id}` | {status} | {text.format_question_score(question)} |")
        if pending_points := text.format_pending_points(result):
            lines += ["", pending_points]
    for finding in result.findings[:50]:
        lines += ["", f"<pre>{html.escape(text.format_finding(finding)[:2000])}</pre>"]
    return "\n".join(lines) + "\n"


def format_annotations(result: Result, paths: Mapping[str | None, str], content: bytes) -> list[str]:
    """Return the workflow commands that annotate the submitted files.

    `paths` has each file's path in the repository by `Finding.file`, which is None for the notebook or script that
    holds `content`.
    """
    commands = []
    for level, is_note in (("error", False), ("notice", True)):
        findings = [finding for finding in result.findings if finding.is_note == is_note]
        for finding in findings[:_MAX_ANNOTATIONS]:
            line_number = _find_line_number(finding, result.notebook, content)
            properties = {"file": paths.get(finding.file), "line": line_number, "title": finding.title}
            property_list = ",".join(
                f"{name}={_escape_command_property(str(value))}" for name, value in properties.items() if value
            )
            commands.append(f"::{level} {property_list}::{_escape_command_data(text.format_finding(finding)[:4000])}")
    return commands


def _find_line_number(finding: Finding, is_notebook: bool, content: bytes) -> int | None:
    """Return the line of `finding` in the file as GitHub shows it, which for a notebook is the JSON `content`."""
    if finding.file or not is_notebook:
        return finding.line
    if not finding.source:
        return None
    cell_offsets = [match.end() for match in re.finditer(rb'"cell_type":\s*"code"', content)]
    cell_offset = cell_offsets[finding.cell - 1] if finding.cell and finding.cell <= len(cell_offsets) else 0
    source_offset = content.find(json.dumps(finding.source, ensure_ascii=False)[1:-1].encode(), cell_offset)
    return content.count(b"\n", 0, source_offset) + 1 if source_offset >= 0 else None


def _escape_command_property(value: str) -> str:
    return _escape_command_data(text.to_single_line(value)).replace(":", "%3A").replace(",", "%2C")


def _escape_command_data(message: str) -> str:
    """Escape `message` for a workflow command, and break up `##[`, which starts a legacy command."""
    return message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "# #[")
