"""Find the tests that stop an imported notebook from being built, and apply a fallback for each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from grader.authoring.build import checkpoint_inference
from grader.authoring.importing.draft import Draft, DraftCell, get_draft_index, wrap_in_hidden_markers
from grader.authoring.notebook import checks_file, parser
from grader.authoring.notebook.questions import TestedQuestion, collect_questions
from grader.checks.check import Check
from grader.checks.proxy.failures import CheckFailure, ManualReviewRequired
from grader.engine.grader import Grader, collect_checks
from grader.evaluation.reference_recorder import ExerciseErrorFailure, RecordingAttempt, ReferenceRecorder
from grader.exercise import regions
from grader.exercise.private_files import PrivateFiles
from grader.exercise.solution_merging import load_solution
from grader.runtime.protocol import ExecutionError
from grader.secret_variants.recording import open_reference_recorder


@dataclass
class DryRun:
    """The failures of one dry run, by index in `Draft.cells`."""

    failed_tests: dict[int, str] = field(default_factory=dict)  # the reason for each failure
    failed_cells: dict[int, str] = field(default_factory=dict)  # the error that each code cell raised


def perform_dry_run(private: PrivateFiles) -> DryRun:
    """Run the compiled solution and its tests on the base dataset, and return the failures."""
    exercise, reference_solution, dry_run = private.exercise, load_solution(private), DryRun()
    cells = parser.parse_source_cells(private.directory / parser.NOTEBOOK_FILE_NAMES[0])
    tested_questions = [question for question in collect_questions(cells) if isinstance(question, TestedQuestion)]
    cases_by_id = {question.id: question.visible_cases for question in tested_questions}
    cases_by_id |= {
        checks_file.get_hidden_check_id(question): question.hidden_cases
        for question in tested_questions
        if question.hidden_cases
    }
    cells_by_id = {cell.id: cell for cell in cells if cell.kind == "code"}
    with Grader.create_for_build(exercise) as grader, open_reference_recorder(grader, reference_solution) as recorder:
        for checks, attempt in _run_test_cells(recorder, private):
            for execution_error in attempt.unexpected_errors:
                cell = cells_by_id[reference_solution.submission.cells[execution_error.position.cell - 1].id]
                dry_run.failed_cells.setdefault(get_draft_index(cell), format_execution_error(execution_error))
            for check in checks:
                failures = attempt.failures[check.id]
                indexes = [get_draft_index(case.cell) for case in cases_by_id[check.id]]
                reasons = [_format_failure_reason(check, failure) for failure in failures]
                if len(reasons) != len(indexes):  # an all-or-nothing check has one result for all of its cells
                    reasons = [next(filter(None, reasons), "")] * len(indexes)
                dry_run.failed_tests |= {
                    index: reason for index, reason in zip(indexes, reasons, strict=True) if reason
                }
    return dry_run


def _run_test_cells(
    recorder: ReferenceRecorder, private: PrivateFiles
) -> Iterator[tuple[list[Check], RecordingAttempt]]:
    """Yield the visible tests that the solution must pass, with their run, and then the hidden tests with theirs."""
    base_datasets = private.exercise.datasets[0], private.datasets[0]
    for all_checks, dataset in zip(collect_checks(private.exercise, private), base_datasets, strict=True):
        if checks := [check for check in all_checks if check.options.test_cell]:
            checkpoints = checkpoint_inference.infer_checkpoints(
                private.exercise, recorder.solution, [(check, []) for check in checks], {}
            )
            attempt = recorder.record_run(dataset, recorder.pair_checks_with_positions(checks, checkpoints), [])
            yield [check for check in checks if not check.options.solution_fails], attempt


def hide_seed_dependent_tests(draft: Draft, dry_run: DryRun) -> list[str]:
    """Hide each visible test that failed, if only hidden tests get the grading seed. Return a line about each."""
    if "hidden_cell_seed" not in draft.settings:
        return []
    failed_tests = [draft.cells[index] for index in sorted(dry_run.failed_tests)]
    visible_tests = [test for test in failed_tests if regions.remove_regions(test.body, "HIDDEN TESTS").strip()]
    for test in visible_tests:
        test.body = wrap_in_hidden_markers(test.body)
    return [f"A test of {test.id} is now hidden, since it fails without the grading seed." for test in visible_tests]


def apply_failure_fallbacks(draft: Draft, dry_run: DryRun) -> list[str]:
    """Turn each failed test into a manual question, mark each failed cell `# RAISES`, and return a line about each."""
    messages, replacements = [], []
    for index, reason in sorted(dry_run.failed_cells.items()):
        cell = draft.cells[index]
        first_line = next((line.strip() for line in cell.body.split("\n") if line.strip() and "#" not in line[:5]), "")
        messages.append(f"The cell that begins `{first_line[:60]}` fails here, and costs a student nothing: {reason}")
        cell.body += "\n# RAISES"
    for index, reason in sorted(dry_run.failed_tests.items()):
        test = draft.cells[index]
        sibling_indexes = [
            cell_index for cell_index, cell in enumerate(draft.cells) if cell.kind == "test" and cell.id == test.id
        ]
        question_id = test.id if len(sibling_indexes) == 1 else f"{test.id}-{sibling_indexes.index(index) + 1}"
        messages.append(f"{question_id} ({test.header['points']:g} points) goes to a person: {reason}")
        body = "\n".join(f"## {line}" for line in [f"This test does not work here: {reason}", *test.body.split("\n")])
        manual_cell = DraftCell("manual", body, question_id, {"points": test.header["points"]})
        # The manual cell follows the question's last test, because a question's test cells must be consecutive.
        replacements.append((sibling_indexes[-1], manual_cell))
    cells = []
    for index, cell in enumerate(draft.cells):
        if index not in dry_run.failed_tests:
            cells.append(cell)
        cells += [manual_cell for preceding_index, manual_cell in replacements if preceding_index == index]
    draft.cells = cells
    return messages


def _format_failure_reason(check: Check, failure: CheckFailure | None) -> str:
    """Return why the solution failed `check`, without the file and line, or "" if it did not fail."""
    if not failure or isinstance(failure, ManualReviewRequired):
        return ""
    message = (
        str(failure.error) if isinstance(failure, ExerciseErrorFailure) else check.format_solution_failure(failure)
    )
    return " ".join(message.partition(", line ")[2].partition(": ")[2].split())[:300] or message


def format_execution_error(execution_error: ExecutionError) -> str:
    detail = " ".join(execution_error.message.split())[:200]
    message = f"{execution_error.exception_name or execution_error.kind}: {detail}"
    if execution_error.exception_name == "ModuleNotFoundError":
        return f"{message}. Install it with pip, and import again."
    return message
