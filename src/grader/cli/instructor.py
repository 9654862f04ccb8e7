"""Define the `grader batch`, `grader mark` and `grader ci` commands."""

import dataclasses
import sys
import time
import unicodedata
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.options import (
    EXERCISE_OPTION,
    EncodingOption,
    OverwriteOption,
    PublicOnlyOption,
    SolutionsOption,
    TimeoutOption,
    UnconfinedOption,
)
from grader.errors import LibraryMismatchError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from grader.exercise.private_files import PrivateFiles


class Platform(StrEnum):
    github = "github"
    gitlab = "gitlab"
    gradescope = "gradescope"
    prairielearn = "prairielearn"


class Layout(StrEnum):
    folder = "folder"
    canvas = "canvas"
    moodle = "moodle"
    blackboard = "blackboard"
    brightspace = "brightspace"
    gradescope = "gradescope"


def batch(
    source: Annotated[
        Path, typer.Argument(help="An LMS download, zipped or not, or a directory with a file or subdirectory each.")
    ],
    exercise: Annotated[str, EXERCISE_OPTION],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go. Use the same directory to regrade.")],
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The LMS's gradebook export, to fill in. It is remembered.")
    ] = None,
    no_gradebook: Annotated[bool, typer.Option("--no-gradebook", help="Forget the gradebook and the groups.")] = False,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The gradebook's column for this assignment.")
    ] = None,
    groups: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Canvas's list of who is in which group, for a group download.")
    ] = None,
    layout: Annotated[Layout | None, typer.Option(help="The download's layout, if it is detected wrongly.")] = None,
    pick: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDENT=FILE", help="Which of a student's files to grade. It is remembered."),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The late policy. It is remembered for later runs.")
    ] = None,
    no_policy: Annotated[bool, typer.Option("--no-policy", help="Forget the late policy.")] = False,
    waive_late: Annotated[
        bool, typer.Option("--waive-late", help="Take no penalty from late work whose time is not known.")
    ] = False,
    marks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The one copy of marks.csv, if you keep it elsewhere.")
    ] = None,
    encoding: EncodingOption = None,
    overwrite: OverwriteOption = False,
    same_class: Annotated[
        bool, typer.Option("--same-class", help="Go on although the --out directory seems to be another class's.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=256, metavar="N", help="Workers. By default, one per core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster.")] = None,
    timeout: TimeoutOption = None,
    solutions: SolutionsOption = None,
    public_only: PublicOnlyOption = False,
    unconfined: UnconfinedOption = False,
) -> None:
    """Grade a class: grades, feedback, a class report and the LMS upload. Exits 3 if the grader failed on anyone."""
    from grader.authoring.staleness import validate_source_is_built
    from grader.course.batch import console
    from grader.course.batch.command import run_batch
    from grader.course.batch.options import BatchOptions
    from grader.course.marks_csv.importer import MarksCsvOptions
    from grader.exercise import catalog
    from grader.exercise.private_files import resolve_private_files

    for selection in pick or ():
        if "=" not in selection:
            raise typer.BadParameter(f"write it as STUDENT=FILE, not {selection!r}", param_hint="--pick")
    if policy and no_policy:
        raise typer.BadParameter("it cannot go with --policy", param_hint="--no-policy")
    if gradebook and no_gradebook:
        raise typer.BadParameter("it cannot go with --gradebook", param_hint="--no-gradebook")
    pairs = [unicodedata.normalize("NFC", selection).partition("=") for selection in pick or ()]
    selected_files = {student: file for student, _, file in pairs}
    loaded_exercise, start_time = catalog.find_exercise(exercise), time.monotonic()
    private_files = resolve_private_files(loaded_exercise, solutions, public_only)
    if private_files:
        validate_source_is_built(private_files.directory)
    options = BatchOptions(
        source=source,
        exercise=loaded_exercise,
        private_files=private_files,
        output_directory=out,
        gradebook_path=gradebook,
        no_gradebook=no_gradebook,
        groups_path=groups,
        column=column,
        layout=layout,
        selected_files=selected_files,
        overwrite=overwrite,
        worker_count=jobs,
        scheduler_address=scheduler,
        timeout=timeout,
        confine=not unconfined,
        is_same_class=same_class,
        solutions_directory=solutions,
        policy_path=policy,
        no_policy=no_policy,
        waives_unknown_lateness=waive_late,
        csv_options=MarksCsvOptions(encoding, marks),
    )
    try:
        with console.show_progress_bar() as on_progress:
            try:
                summary = run_batch(options, on_progress)
            except LibraryMismatchError as error:
                from grader.authoring.build.temporary_build import build_temporary_copy

                if not private_files:  # Recording the reference values again needs the solution.
                    raise
                print(f"{error} Recording them afresh for this batch.", file=sys.stderr)
                with build_temporary_copy(private_files) as rebuilt_files:
                    summary = run_batch(
                        dataclasses.replace(options, exercise=rebuilt_files.exercise, private_files=rebuilt_files),
                        on_progress,
                    )
    except KeyboardInterrupt:
        print("Stopped. Results so far are kept: run the same command to carry on.", file=sys.stderr)
        raise typer.Exit(130) from None
    console.print_batch_summary(summary, out, time.monotonic() - start_time)
    if any(grade.status == "error" or grade.record.has_failed_regrade for grade in summary.grades):
        raise typer.Exit(3)


def mark(
    results_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The --out directory of `grader batch`.")],
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free port.")] = 0,
    encoding: EncodingOption = None,
) -> None:
    """Mark a class in the browser, settle what needs attention, and publish."""
    from grader.course.marking.server import serve_marking_page
    from grader.course.marks_csv.importer import MarksCsvOptions

    serve_marking_page(results_directory, port, MarksCsvOptions(encoding), should_open_browser=not no_browser)


def ci(
    platform: Platform,
    file: Annotated[
        Path | None, typer.Argument(help="A file or a directory. By default, where the platform puts the submission.")
    ] = None,
    exercise: Annotated[str | None, EXERCISE_OPTION] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, where the platform looks.")] = None,
    timeout: TimeoutOption = None,
    memory: Annotated[
        int | None, typer.Option(min=16, metavar="MB", help="The memory limit, if not the exercise's own.")
    ] = None,
    solutions: SolutionsOption = None,
    public_only: PublicOnlyOption = False,
    unconfined: UnconfinedOption = False,
) -> None:
    """Grade one submission in a CI job, and write the platform's result file and the HTML report."""
    from grader.authoring.staleness import validate_source_is_built
    from grader.ci.job import AuthoringHooks, CiJob, run_ci_job

    job = CiJob(platform, file, exercise, out, timeout, memory, solutions, public_only, not unconfined)
    raise typer.Exit(run_ci_job(job, AuthoringHooks(validate_source_is_built, _rebuild_exercise)))


def _rebuild_exercise(private_files: "PrivateFiles") -> "AbstractContextManager[PrivateFiles]":
    from grader.authoring.build.temporary_build import build_temporary_copy

    return build_temporary_copy(private_files)
