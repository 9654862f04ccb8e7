"""The authoring commands: `grader new`, `import`, `build`, `verify` and `release`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.options import PublicOnlyOption, SolutionsOption
from grader.errors import ExerciseError, GraderError, UsageError

if TYPE_CHECKING:
    from grader.exercise.private_files import PrivateFiles

OptionalExerciseArgument = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="The exercise id. By default, every exercise in ./exercises.")
]


class ReleaseTarget(StrEnum):
    gradescope = "gradescope"
    web = "web"


def new(
    exercise_id: Annotated[str, typer.Argument(metavar="ID")],
    as_files: Annotated[bool, typer.Option("--files", help="Write separate files instead of a notebook.")] = False,
    as_project: Annotated[bool, typer.Option("--project", help="Write a module and a pytest suite instead.")] = False,
) -> None:
    """Create a small example exercise in ./exercises and ./solutions, as a template for your own."""
    from grader.authoring.scaffolding import scaffold_exercise

    if as_files and as_project:
        raise UsageError("--files and --project cannot be combined. Choose one.")
    for path in scaffold_exercise(exercise_id, Path(), as_files, as_project):
        print(f"Wrote {path}")
    next_command = f"grader build {exercise_id} && grader verify {exercise_id}"
    print(f"\nEdit {'these' if as_files or as_project else 'it'}, then run: {next_command}")


def import_(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A notebook, a course directory of them, or a project.")],
    requested_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The exercise id. By default, the name of PATH.")
    ] = None,
    starter: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A project's starter, if its modules have no solution regions.")
    ] = None,
    tests: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A project's tests or Gradescope autograder, if not in PATH.")
    ] = None,
) -> None:
    """Create and build an exercise from an nbgrader or Otter notebook, or from modules with a test suite."""
    from grader.authoring.importing.command import find_source_notebooks, import_notebook, make_exercise_id
    from grader.report.text import to_single_line

    if not path.exists():
        raise UsageError(f"There is no file {path}.")
    if (starter or tests) and not path.is_dir():
        raise UsageError(f"--starter and --tests are for a project's directory, but {path} is a file.")
    notebooks_by_id = (
        find_source_notebooks(path) if path.is_dir() else {requested_id or make_exercise_id(path.stem): path}
    )
    if starter or tests or not notebooks_by_id:
        from grader.authoring.project_import import ProjectDirectories, import_project

        exercise_id = requested_id or make_exercise_id(path.resolve().name)
        lines = import_project(ProjectDirectories(path, starter, tests), exercise_id, Path())
        _print_import_report(exercise_id, path, lines, "project")
        return
    if requested_id and path.is_dir():
        raise UsageError(f"--id {requested_id} names one exercise, but {path} is a directory. Omit --id.")
    exit_status = 0
    for exercise_id, notebook_path in notebooks_by_id.items():
        try:
            lines = import_notebook(notebook_path, exercise_id, Path())
            _print_import_report(exercise_id, notebook_path, lines, "notebook.ipynb")
        except GraderError as error:
            if not path.is_dir():
                raise
            print(f"  Not imported: {to_single_line(str(error))}")
            exit_status = max(exit_status, error.exit_status)
    raise typer.Exit(exit_status)


def build(exercise_id: OptionalExerciseArgument = None, solutions: SolutionsOption = None) -> None:
    """Compile the notebook or project, run the solution and the mistakes, and record the reference values."""
    from grader.authoring.build.command import build_exercise
    from grader.authoring.compiled_files import write_compiled_files

    compiler_notes = {
        name: write_compiled_files(path, Path("exercises", name))
        for name, path in _find_sources_to_compile(exercise_id, solutions).items()
    }
    for private_files in _load_private_files(exercise_id, solutions):
        notes = compiler_notes.get(private_files.exercise.id, []) + build_exercise(private_files)
        print(f"Built {private_files.exercise.id}")
        for note in notes:
            print(f"Note: {note}")


def verify(exercise_id: OptionalExerciseArgument = None, solutions: SolutionsOption = None) -> None:
    """Verify that an exercise is fair, and list mutants of its solution that keep full marks. Exits 1 on failure."""
    from grader.authoring.verify import verify_exercise
    from grader.report.terminal import create_console
    from grader.report.text import to_single_line

    console, all_passed = create_console(), True
    for private_files in _load_private_files(exercise_id, solutions):
        console.print(private_files.exercise.id, style="bold")
        verification = verify_exercise(private_files)
        all_passed &= verification.is_successful
        for claim, problems in verification.problems_by_claim.items():
            console.print(f"  {'FAIL' if problems else 'ok  '}  {claim}", style="red" if problems else "green")
            for problem in problems:
                console.print(f"          {to_single_line(problem)}", soft_wrap=True)
        if mutant_count := verification.mutant_count:
            advice = ". If one is really wrong, add a variant or a case:" if verification.survivors else ""
            summary = f"{len(verification.survivors)} of {mutant_count} mutants keep full marks{advice}"
            console.print(f"        {summary}", soft_wrap=True)
        for mutant in verification.survivors:
            location = f"{mutant.path}, line {mutant.line_number}"
            console.print(f"          {location}: {to_single_line(mutant.mutated_line)}", soft_wrap=True)
    raise typer.Exit(0 if all_passed else 1)


def release(
    exercise_id: Annotated[str, typer.Argument(metavar="ID")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output directory. By default dist, or dist-private for private files."),
    ] = None,
    target: Annotated[
        ReleaseTarget | None, typer.Option("--for", help="Write an autograder ZIP or a lesson page instead.")
    ] = None,
    solutions: SolutionsOption = None,
    public_only: PublicOnlyOption = False,
    is_worked_version: Annotated[
        bool, typer.Option("--worked", help="Write the worked version. Same as --solutions without DIR.")
    ] = False,
    self_host: Annotated[
        bool, typer.Option("--self-host", help="With --for web: include the Python runtime. Requires npm.")
    ] = False,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The handout's public URL. Adds a Colab notebook.")
    ] = None,
) -> None:
    """Write the student handout, which has no private files, or a lesson page or an autograder."""
    from grader.authoring.release.constant_answers import is_from_earlier_release
    from grader.exercise import catalog
    from grader.exercise.private_files import find_private_files, resolve_private_files

    exercise = catalog.find_exercise(exercise_id)
    is_private = is_worked_version or target == ReleaseTarget.gradescope
    out = out or Path("dist-private" if is_private else "dist")
    if not is_private and is_from_earlier_release(exercise.reference):
        print(f"{exercise.id} was built by an earlier grader. Run `grader build` to have pasteable answers withheld.")
    if is_worked_version:
        from grader.authoring.release.solution_notebook import write_solution_notebook

        notebook_path = write_solution_notebook(_load_private_files(exercise_id, solutions)[0], out)
        print(f"Wrote {notebook_path}. Keep it from students until the deadline.")
    elif target == ReleaseTarget.web:
        from grader.authoring.web.site_builder import write_site

        index_path = write_site(exercise, find_private_files(exercise, solutions), out, self_host)
        print(f"Wrote {index_path}. Put the whole directory on any web host.")
    elif target:
        from grader.authoring.release.gradescope import write_autograder_zip

        zip_path = write_autograder_zip(exercise, resolve_private_files(exercise, solutions, public_only), out)
        print(f"Wrote {zip_path}. Keep it from students.")
    else:
        from grader.authoring.release.handout import write_handout

        write_handout(exercise, find_private_files(exercise, solutions), out, url)
        print(f"Wrote the handout to {out}. `grader check` works there.")
        if url:
            print(f"Once it is at {url}, students can open colab/{exercise.id}.ipynb in Colab.")


def _print_import_report(exercise_id: str, path: Path, lines: Iterable[str], source_name: str) -> None:
    """Print the `lines` of importing `path` as they arrive. `source_name` is what the author edits from now on."""
    from grader.report.text import to_single_line

    print(f"{exercise_id}, from {to_single_line(str(path))}", flush=True)
    for line in lines:
        print(f"  {'  ' if line.startswith(' ') else ''}{to_single_line(line)}", flush=True)
    print(f"  Built. To change it, edit solutions/{exercise_id}/{source_name} and run: grader build {exercise_id}")


def _find_sources_to_compile(exercise_id: str | None, solutions_directory: Path | None) -> dict[str, Path]:
    """Return the notebook or project of `exercise_id`, or of every exercise that has one, by exercise id."""
    from grader.authoring.staleness import find_source_path

    parent = solutions_directory or Path("solutions")
    directories = [parent / Path(exercise_id).name] if exercise_id else sorted(parent.glob("*"))
    return {directory.name: path for directory in directories if (path := find_source_path(directory))}


def _load_private_files(exercise_id: str | None, solutions_directory: Path | None) -> "list[PrivateFiles]":
    """Return the private files of `exercise_id`, or of every exercise. Raise ExerciseError if a solution is missing."""
    from grader.exercise import catalog
    from grader.exercise.loader import load_exercise
    from grader.exercise.private_files import find_private_files, get_default_private_directory

    if exercise_id:
        exercises = [catalog.find_exercise(exercise_id)]
    else:
        exercises = [load_exercise(path) for path in catalog.find_exercise_directories(Path("exercises")).values()]
    if not exercises:
        raise UsageError("There are no exercises in ./exercises. Name one, or make one with `grader new ID`.")
    all_private_files = []
    for exercise in exercises:
        if not (private_files := find_private_files(exercise, solutions_directory)):
            directory = (
                solutions_directory / exercise.id if solutions_directory else get_default_private_directory(exercise)
            )
            raise ExerciseError(f"{directory / 'solution.py'} is missing. If it is elsewhere, pass --solutions DIR.")
        all_private_files.append(private_files)
    return all_private_files
