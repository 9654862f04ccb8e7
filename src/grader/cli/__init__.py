"""The command line. Each command imports its dependencies lazily, to keep start-up fast."""

import logging
import os
import sys
from typing import Annotated

import typer

from grader.cli import author, doctor, instructor, lms, student
from grader.errors import GraderError

app = typer.Typer(
    help="Grade machine-learning exercises, with feedback that names the misconception.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(student.start)
app.command()(student.check)
app.command()(instructor.batch)
app.command()(instructor.mark)
app.command()(instructor.ci)
app.command()(author.new)
app.command("import")(author.import_)
app.command()(author.build)
app.command()(author.verify)
app.command()(author.release)
app.command()(doctor.doctor)
app.add_typer(lms.canvas_app, name="canvas")
app.add_typer(lms.moodle_app, name="moodle")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib import metadata

        print(f"grader {metadata.version('ml-grader')}")
        raise typer.Exit


@app.callback()
def apply_global_options(
    verbose: Annotated[bool, typer.Option("--verbose", help="Log each step, and each error's traceback.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    from grader.report.log import configure_console_logging

    configure_console_logging(verbose)


def _restart_in_utf8_mode() -> None:
    """Re-execute Python in UTF-8 mode if the filesystem encoding, which is fixed at start-up, is not UTF-8.

    Other encodings cannot represent many students' names in file names.
    """
    if sys.getfilesystemencoding() != "utf-8":
        # The terminal's encoding does not change.
        os.environ.setdefault("PYTHONIOENCODING", sys.stdout.encoding)
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "grader", *sys.argv[1:]])


def _block_iri_validator() -> None:
    """Keep nbformat's jsonschema from importing an optional validator that JupyterLab installs.

    That import compiles a grammar for over a second, and the notebook schema has no IRI field.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def _normalize_arguments(arguments: list[str]) -> list[str]:
    """Return `arguments` in the form that Typer parses. Typer accepts `--verbose` only before the command's name."""
    global_options = ["--verbose"] if "--verbose" in arguments else []
    command_arguments = [argument for argument in arguments if argument != "--verbose"]
    return global_options + _expand_bare_solutions_flag(command_arguments)


def _expand_bare_solutions_flag(arguments: list[str]) -> list[str]:
    """Replace `--solutions` with `--worked` in a `release` command, unless a directory follows it.

    Typer has no option whose value is optional.
    """
    if arguments[:1] != ["release"] or "--solutions" not in arguments:
        return arguments
    flag_index = arguments.index("--solutions")
    before, after = arguments[:flag_index], arguments[flag_index + 1 :]
    has_value = bool(after) and not after[0].startswith("-")
    # In `release --solutions NAME`, NAME is the exercise id unless it is an existing directory.
    if has_value and (flag_index > 1 or os.path.isdir(after[0])):
        return arguments
    return [*before, "--worked", *after]


def main() -> None:
    """Run the command in `sys.argv`, and report any exception as a message and an exit status."""
    _restart_in_utf8_mode()
    _block_iri_validator()
    from grader.report.text import replace_control_characters

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(_normalize_arguments(sys.argv[1:]), prog_name="grader")
    except GraderError as error:
        message, exit_status = str(error), error.exit_status
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        is_bad_path = isinstance(error, FileNotFoundError | FileExistsError | NotADirectoryError | IsADirectoryError)
        exit_status = 2 if is_bad_path else 3
    except Exception as error:
        # An uncaught exception would exit with status 1, which means that the submission failed a check.
        if os.environ.get("GRADER_DEBUG"):
            raise
        logging.getLogger(__name__).debug("Unhandled exception", exc_info=True)
        message, exit_status = f"The grader itself failed ({error!r}). Add --verbose to see where.", 3
    print(replace_control_characters(message), file=sys.stderr)
    sys.exit(exit_status)
