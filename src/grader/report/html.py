"""Render the HTML templates."""

import base64
import re
from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from grader.exercise.loader import Exercise
from grader.report import code_listing, text
from grader.report.charts import ReportOptions, build_report_options
from grader.result import Result, TextCell, detect_image_type

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
# A student's text is escaped, so it cannot contain this placeholder.
_STUDENT_PLACEHOLDER = Markup("<!--student-->")


@cache
def get_template(name: str) -> jinja2.Template:
    return _get_environment().get_template(name)


def render_report(result: Result, exercise: Exercise) -> bytes:
    """Render the report with a timestamp, because it may stay open in a browser while the submission changes."""
    checked_at = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
    page = render_anonymous_report(result, build_report_options(exercise), checked_at)
    return insert_student_name(page, "")


def render_anonymous_report(result: Result, options: ReportOptions, checked_at: str = "") -> bytes:
    """Render the report with a placeholder for `insert_student_name`, so that identical submissions can share it."""
    is_graded = result.score is not None
    file_name = "your project" if result.has_only_modules else re.split(r"[/\\]", result.file)[-1]
    return render_template(
        "report.html",
        result=result,
        title=options.title,
        checked_at=checked_at,
        student_placeholder=_STUDENT_PLACEHOLDER,
        file_name=file_name or options.title,
        blocks=code_listing.build_listing_blocks(result),
        matrix=is_graded and options.matrix,
        slider=is_graded and options.build_slider_data(result),
    )


def insert_student_name(page: bytes, student_name: str) -> bytes:
    # U+2068 and U+2069 isolate a right-to-left name from the surrounding text.
    name_markup = Markup("\u2068{}\u2069, ").format(text.to_single_line(student_name)) if student_name else ""
    return page.replace(_STUDENT_PLACEHOLDER.encode(), name_markup.encode())


def render_inline_report(result: Result, exercise: Exercise, caption: str) -> str:
    """Render `result` as an HTML fragment for a notebook's output."""
    return get_template("inline.html").render(result=result, title=exercise.settings.title, caption=caption)


def render_template(name: str, **context: object) -> bytes:
    return get_template(name).render(**context).encode(errors="replace")


@cache
def _get_environment() -> jinja2.Environment:
    return create_jinja_environment([TEMPLATE_DIRECTORY])


def create_jinja_environment(template_directories: list[Path]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template_directories),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        prose=_format_prose,
        points=text.format_points,
        output=_sanitize_output,
        markdown=_render_text_cell,
        image_type=detect_image_type,
    )
    environment.filters["base64"] = lambda image: base64.b64encode(image).decode()
    environment.globals.update(text=text, split_output_by_tables=code_listing.split_output_by_tables)
    return environment


def _render_text_cell(cell: TextCell) -> Markup:
    from grader.report.markdown import render_markdown

    return render_markdown(cell.source, cell.images)


def _format_prose(message: str) -> Markup:
    """Escape `message`, and convert each span in backticks to a <code> element."""
    escaped_message = str(escape(text.replace_control_characters(message)))
    return Markup(re.sub(r"`([^`]{1,300})`", r"<code>\1</code>", escaped_message))


def _sanitize_output(output: str) -> str:
    """Remove ANSI escape sequences from `output`, normalize its newlines and replace other control characters."""
    plain_output = re.sub(r"\x1b\[[0-9;]*[a-zA-Z]", "", output).replace("\r\n", "\n").replace("\r", "\n")
    return text.replace_control_characters(plain_output).rstrip()
