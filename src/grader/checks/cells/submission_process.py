"""Run one test cell in the submission's process, because the judge cannot reproduce what it does in Jupyter."""

from collections.abc import Collection, Mapping, Sequence

from grader.checks.cells import file_access
from grader.checks.cells.importer import Importer
from grader.checks.cells.results import validate_output, validate_score
from grader.checks.fixtures.context import CaseContext
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.failures import CallFailure, CustomFailure, MissingAnswer
from grader.checks.submission_tests import describe_operands, run_submission_test, validate_passed_test
from grader.exercise.test_helpers import find_checker_names
from grader.runtime.testing.protocol import RunTestCell


def run_cell_in_submission(
    student: StudentView,
    source: str,
    *,
    trusted: Mapping[str, str] = {},
    theirs: Sequence[str] = (),
    files: Collection[str] = (),
    isolated: bool = False,
    output: str | None = None,
    hint: str = "",
    scored_out_of: float = 0,
) -> None:
    """Run the test cell `source` as plain code among the student's variables. `grader build` generates the calls.

    `theirs` lists the student's variables that the cell reads, and `files` the paths that it names. If `isolated`, no
    later cell sees what it assigns. The other parameters are as for `run_cell`.
    """
    case = student._case
    case.hint = hint
    # The log tells feedback and follow-through which variables the test reads.
    unset_names = [name for name in theirs if not case.student_client.log_variable(name)]
    request = RunTestCell(
        source,
        _drop_student_imports(case, trusted),
        list(theirs),
        _read_assets(case, files),
        displays_values=output is not None,
        is_isolated=isolated,
    )
    try:
        outcome = run_submission_test(case, request, subject_name=next(iter(theirs), "the test"))
        validate_score(outcome.last_number, scored_out_of)
        if output is not None:
            validate_output(source, outcome.outputs, output, describe_operands(outcome))
    except (CustomFailure, CallFailure):
        if blank_names := [name for name in unset_names if name in case.context.replay.values]:
            raise MissingAnswer(blank_names[0]) from None
        raise
    validate_passed_test(case, source, [*outcome.replaced_names, *_list_edited_helper_modules(case, files)])


def _drop_student_imports(case: CaseContext, trusted: Mapping[str, str]) -> dict[str, str]:
    """Return `trusted` without the imports from a module that students complete, since a student may rebind those."""
    importer = Importer(case)
    return {
        name: source
        for name, source in trusted.items()
        if not (importer.is_solution_module_import(source) and name != "*" and case.student_client.log_variable(name))
    }


def _read_assets(case: CaseContext, paths: Collection[str]) -> dict[str, bytes]:
    """Return the contents of those `paths` that are in assets/. The submission's process already has data/."""
    asset_directories = reversed(case.directories[:-1])
    files = [(path, directory / path) for directory in asset_directories for path in paths]
    return {path: file.read_bytes() for path, file in files if file.is_file()}


def _list_edited_helper_modules(case: CaseContext, paths: Collection[str]) -> list[str]:
    """Return those `paths` that are provided modules with test helpers, and that the student has changed."""
    modules = {path: case.directories[-1] / path for path in paths if path.endswith(".py")}
    return [
        path
        for path, file in modules.items()
        if file.is_file() and find_checker_names(file.read_bytes()) and not file_access.has_solution_regions(file)
        if file_access.has_modified_data_files(case, [file])
    ]
