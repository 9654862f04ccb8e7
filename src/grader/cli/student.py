"""The student commands: `grader start` and `grader check`."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.options import EXERCISE_OPTION, TimeoutOption


def start(
    exercise: Annotated[str | None, typer.Argument(help="The exercise id. Omit it to list the exercises.")] = None,
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
) -> None:
    """Get an exercise's starter files. Existing files are never overwritten."""
    from grader.exercise import catalog
    from grader.exercise.loader import load_exercise
    from grader.report.text import to_single_line
    from grader.student.starter_files import write_starter_files

    if not exercise:
        exercise_paths = catalog.list_available_exercises()
        id_width = max(map(len, exercise_paths), default=0) + 2
        for exercise_id, path in exercise_paths.items():
            title = load_exercise(path).settings.title
            print(to_single_line(exercise_id).ljust(id_width) + to_single_line(title))
        print("\nBegin one with: grader start EXERCISE [DIR]")
        return
    loaded_exercise = catalog.find_exercise(exercise)
    for path, was_written in write_starter_files(loaded_exercise, directory).items():
        print(to_single_line(f"Wrote {path}" if was_written else f"Kept your {path}"))
    location = "" if directory == Path() else " in that folder"
    parts = [] if loaded_exercise.has_only_modules else ["the notebook or the script"]
    subject = to_single_line(", ".join([*loaded_exercise.settings.modules, *parts]))
    print(f"\nFill in {subject}, then run `grader check`{location}.")


def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Notebooks, scripts, directories or zipped projects. By default, this directory.",
        ),
    ] = None,
    exercise: Annotated[str | None, EXERCISE_OPTION] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each file, and nothing else.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report's path. By default, under reports/.")
    ] = None,
    question: Annotated[
        str | None, typer.Option("--question", "-q", metavar="ID", help="Show only this question.")
    ] = None,
    timeout: TimeoutOption = None,
    watch: Annotated[bool, typer.Option("--watch", help="Check again at each save, until Ctrl-C.")] = False,
    helper_files: Annotated[
        list[Path] | None,
        typer.Option("--with", metavar="FILE", help="An extra file that the code needs. Repeatable."),
    ] = None,
) -> None:
    """Grade your own submission and write a report.

    Exit status: 0 all passed, 1 something to fix, 2 unusable file or arguments, 3 grader or exercise error.
    """
    from grader.student.check_command import CheckCommand
    from grader.student.local_grader import LocalGrader

    with LocalGrader(timeout, is_long_lived=watch) as local_grader:
        command = CheckCommand(local_grader, files or [Path()], exercise, as_json, report, helper_files or [], question)
        raise typer.Exit(command.watch_files() if watch else command.grade_targets())
