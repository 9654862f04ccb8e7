"""The `pull` and `push` subcommands of `grader canvas` and `grader moodle`."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.options import EncodingOption, OverwriteOption
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.lms.api_client import LmsClient

RequestTimeoutOption = Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="The timeout for each request.")]


def _create_lms_app(
    display_name: str,
    load_client_class: Callable[[], type["LmsClient"]],
    course_help: str,
    assignment_help: str,
    token_help: str,
) -> typer.Typer:
    """Return the subcommands for one LMS. `load_client_class` defers the client's import until a command runs."""
    env_prefix = display_name.upper()
    token_variable = f"{env_prefix}_TOKEN"
    app = typer.Typer(
        help=f"Fetch submissions from {display_name}, and post grades to it. The token is read from {token_variable}.",
        no_args_is_help=True,
    )
    url_option = typer.Option("--url", envvar=f"{env_prefix}_URL", metavar="URL", help=f"The {display_name} site URL.")
    course_option = typer.Option(envvar=f"{env_prefix}_COURSE", metavar="ID", help=course_help)
    assignment_option = typer.Option(envvar=f"{env_prefix}_ASSIGNMENT", metavar="ID", help=assignment_help)

    def open_client(url: str, course_id: int, assignment_id: int, timeout: float) -> "closing[LmsClient]":
        if not (token := os.environ.get(token_variable, "").strip()):
            raise UsageError(f"Set {token_variable} to an access token (in {display_name}: {token_help}).")
        return closing(load_client_class()(url, token, course_id, assignment_id, timeout))

    @app.command()
    def pull(
        url: Annotated[str, url_option],
        course: Annotated[int, course_option],
        assignment: Annotated[int, assignment_option],
        out: Annotated[Path, typer.Option(metavar="DIR", help="The download directory, for `grader batch`.")],
        timeout: RequestTimeoutOption = 60,
    ) -> None:
        """Fetch an assignment's new submissions."""
        with open_client(url, course, assignment, timeout) as client:
            _run_pull(client, out)

    @app.command()
    def push(
        results_directory: Annotated[
            Path, typer.Argument(metavar="DIR", help="The --out directory of `grader batch`.")
        ],
        url: Annotated[str, url_option],
        course: Annotated[int, course_option],
        assignment: Annotated[int, assignment_option],
        yes: Annotated[bool, typer.Option("--yes", help="Post the grades. The default is a dry run.")] = False,
        overwrite: OverwriteOption = False,
        encoding: EncodingOption = None,
        timeout: RequestTimeoutOption = 60,
    ) -> None:
        """Post each grade with a comment and the report. Safe to repeat."""
        with open_client(url, course, assignment, timeout) as client:
            raise typer.Exit(_run_push(client, results_directory, yes, overwrite, encoding))

    return app


def _run_pull(client: "LmsClient", output_directory: Path) -> None:
    from grader.lms.pull import pull_submissions
    from grader.report.text import sanitize_log_line

    summary = pull_submissions(client, output_directory)
    for problem in summary.problems:
        print(sanitize_log_line(f"Not fetched: {problem}"))
    print(
        f"{summary.student_count} students have handed in. "
        f"{summary.new_file_count} new files fetched into {output_directory}."
    )


def _run_push(
    client: "LmsClient", results_directory: Path, should_post: bool, overwrite: bool, encoding: str | None
) -> int:
    """Push the grades in `results_directory`, print each action, and return the exit status."""
    from grader.course.grade_passback import FAILED, UNCHANGED, WOULD_POST, push_grades
    from grader.report.text import sanitize_log_line

    action_counts: Counter[str] = Counter()
    for step in push_grades(client, results_directory, should_post, overwrite, encoding):
        action_counts[step.action] += 1
        if step.action != UNCHANGED:
            print(sanitize_log_line(f"- {step.student_label}: {step.action} {step.detail}"), flush=True)
    print(", ".join(f"{action}: {count}" for action, count in action_counts.most_common()))
    if action_counts[WOULD_POST]:
        print("Nothing was changed. Add --yes to post these.")
    return 3 if action_counts[FAILED] else 0


def _import_canvas_client() -> type["LmsClient"]:
    from grader.lms.canvas_api import CanvasClient

    return CanvasClient


def _import_moodle_client() -> type["LmsClient"]:
    from grader.lms.moodle_api import MoodleClient

    return MoodleClient


canvas_app = _create_lms_app(
    "Canvas",
    _import_canvas_client,
    "The number after /courses/ in the URL.",
    "The number after /assignments/ in the URL.",
    "Account, Settings, New Access Token",
)
moodle_app = _create_lms_app(
    "Moodle",
    _import_moodle_client,
    "The number after course/view.php?id= in the URL.",
    "The number after assign/view.php?id= in the URL.",
    "Preferences, Security keys, or from the site's administrator",
)
