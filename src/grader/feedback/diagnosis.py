"""Find the cause of each failed question, and report each cause once."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grader.checks.proxy.failures import (
    CallFailure,
    CustomFailure,
    ForbiddenCodeFailure,
    ManualReviewRequired,
    Mismatch,
    MissingAnswer,
)
from grader.evaluation.results import Evaluation
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.cell_matching import CellMatcher
from grader.exercise.settings import Limits
from grader.feedback import assignment_history, execution_errors, messages, root_cause
from grader.feedback.fingerprints import match_fingerprints
from grader.feedback.hardcoded_sizes import find_hardcoded_size
from grader.feedback.missing_answers import explain_missing_answer, explain_unwritten_function
from grader.feedback.source_index import SourceIndex
from grader.feedback.starter_changes import StarterChangeDetector
from grader.result import Finding
from grader.runtime.protocol import ExecutionError, SourceLine
from grader.values.comparison import is_equivalent
from grader.values.deserialization import OpaqueObject
from grader.values.schema import UNSET, TracebackFrame

_MAX_HARMLESS_ERRORS = 10


@dataclass
class _Cause:
    """A finding that one or more failed questions share."""

    key: Hashable  # causes with equal keys are reported as one
    finding: Finding
    is_primary: bool = False  # other failures may result from this one, so it is listed first


class Diagnosis:
    """The causes of the failed questions in `evaluation`. `_find_cause` gives the order in which causes are tried."""

    def __init__(self, evaluation: Evaluation, source_index: SourceIndex, limits: Limits) -> None:
        self.evaluation = evaluation
        self.source_index = source_index
        self.limits = limits
        self.base_run = evaluation.base_run
        self.exercise = evaluation.base_run.exercise
        self.blocked_ids: set[str] = set()  # questions that failed because of an error or another question
        self._causes: dict[Hashable, _Cause] = {}
        self._cause_by_question: dict[str, _Cause] = {}
        self._failed_questions = [
            scored
            for scored in evaluation.scored_questions
            if not scored.has_passed and not isinstance(scored.failure, ManualReviewRequired)
        ]
        self._fingerprint_by_question = match_fingerprints(
            self._failed_questions, self.exercise.reference.fingerprints, source_index.submission.code
        )
        for scored in self._failed_questions:
            cause = self._find_cause(scored)
            if scored.failure and scored.failure.hint and scored.check.id not in self.blocked_ids:
                cause.finding = replace(cause.finding, next_step=scored.failure.hint)
            self._record_cause(scored.check.id, cause)

    @property
    def findings(self) -> list[Finding]:
        """A finding for each cause, followed by a note for each execution error that cost no points."""
        causes = sorted(self._causes.values(), key=lambda cause: not cause.is_primary)
        return [cause.finding for cause in causes] + self._build_harmless_error_notes()

    def _build_harmless_error_notes(self) -> list[Finding]:
        errors = self.base_run.output.execution_errors
        expected_error_cells: Collection[int] = ()
        if errors and self.exercise.has_cell_roles:
            expected_error_cells = CellMatcher(self.exercise, self.source_index.submission).expected_error_cell_numbers
        notes_by_key = {}
        for error in errors[: root_cause.MAX_EXAMINED_ERRORS]:
            if error.position.cell in expected_error_cells or error.exception_name == "NotImplementedError":
                continue
            if root_cause.find_root_error(error, errors) is not error or self._find_unanswered_dependency(error):
                continue
            cause = self._diagnose_execution_error(error)
            if cause.key not in self._causes:
                notes_by_key[cause.key] = replace(cause.finding, is_note=True)
        return list(notes_by_key.values())[:_MAX_HARMLESS_ERRORS]

    def _record_cause(self, question_id: str, cause: _Cause) -> None:
        """Add `question_id` to the recorded cause that has `cause.key`, recording `cause` if there is none."""
        recorded_cause = self._cause_by_question[question_id] = self._causes.setdefault(cause.key, cause)
        finding, location_text = recorded_cause.finding, cause.finding.location
        message = finding.message
        if not recorded_cause.is_primary and location_text != finding.location:
            message += f" The same goes for {question_id} ({location_text})."
        question_ids = (*finding.questions, question_id)
        recorded_cause.finding = replace(finding, message=message, question=question_ids[0], questions=question_ids)

    def _find_cause(self, scored: ScoredQuestion) -> _Cause:
        failure = scored.failure
        if isinstance(failure, ForbiddenCodeFailure):
            location = failure.use.line or self._locate_answer(scored)
            return self._make_cause(failure.use, messages.describe_forbidden_code(failure.use), location)
        if isinstance(failure, MissingAnswer) and scored.check_result.spec.is_base_dataset:
            return self._diagnose_missing_answer(scored, failure)
        if isinstance(failure, CustomFailure) and failure.is_about_output:
            is_in_module = self.source_index.get_module(failure.printed_at)  # then no cell's error is its cause
            if not is_in_module and (error := root_cause.find_error_before_print(self.base_run, self.source_index)):
                return self._block_question(scored, self._diagnose_execution_error(error))
            return self._make_cause(scored.check.id, messages.describe_unrecognized_failure(scored), failure.printed_at)
        if scored.method_violation:
            return self._diagnose_method_violation(scored, scored.method_violation)
        return (
            self._diagnose_known_mistake(scored)
            or self._diagnose_starter_change(scored)
            or self._diagnose_failed_prerequisite(scored)
            or self._diagnose_direct_failure(scored)
        )

    def _diagnose_method_violation(self, scored: ScoredQuestion, violation: CustomFailure) -> _Cause:
        """Report `violation`, together with any known mistake that it hides, such as a library's wrong default."""
        matched_questions = [
            other
            for other in self._failed_questions
            if other.method_violation and other.method_violation.id == violation.id
            if other.check.id in self._fingerprint_by_question
        ]
        mistake_finding = None
        if matched_questions:
            fingerprint = self._fingerprint_by_question[matched_questions[0].check.id]
            mistake_finding = messages.describe_mistake(fingerprint, matched_questions)
        finding = messages.describe_method_violation(violation, mistake_finding)
        return self._make_cause(violation.id, finding, self._locate_answer(scored))

    def _diagnose_known_mistake(self, scored: ScoredQuestion) -> _Cause | None:
        fingerprint = self._fingerprint_by_question.get(scored.check.id)
        if not fingerprint:
            return None
        matched_questions = [
            other
            for other in self._failed_questions
            if self._fingerprint_by_question.get(other.check.id) is fingerprint
        ]
        location = self._locate_answer(matched_questions[0])
        detector = StarterChangeDetector(self.evaluation, self.source_index, location)
        if name := detector.find_changed_input():  # the answer's formula may be correct, so blame its input
            location = detector.find_upstream_edit(name) or location
        return self._make_cause(fingerprint.why, messages.describe_mistake(fingerprint, matched_questions), location)

    def _diagnose_starter_change(self, scored: ScoredQuestion) -> _Cause | None:
        expected_values = map(scored.check_results[0].get_expected, scored.names)
        is_data_dependent = any(not isinstance(expected, str | OpaqueObject) for expected in expected_values)
        if not scored.failure or not is_data_dependent:
            return None
        detector = StarterChangeDetector(self.evaluation, self.source_index, self._locate_answer(scored))
        finding = detector.detect_change(self._has_passing_variant_answer)
        return _Cause("changed-setup", finding, is_primary=True) if finding else None

    def _diagnose_direct_failure(self, scored: ScoredQuestion) -> _Cause:
        """Return the cause of a failure that no known mistake, starter change or failed prerequisite explains."""
        failure, answer_location = scored.failure, self._locate_answer(scored)
        if isinstance(failure, CallFailure):
            return self._diagnose_failed_call(scored, failure, answer_location)
        # An execution error may have stopped the code that would have set the answer, or given it its final value.
        for name in scored.names:
            if error := root_cause.find_error_preventing_assignment(name, scored.check_result):
                precedes_answer = answer_location and error.position.cell < answer_location.cell
                if not precedes_answer or isinstance(failure, MissingAnswer):
                    return self._diagnose_execution_error(error, scored.check_result.spec.is_base_dataset)
        if isinstance(failure, Mismatch):
            if assignment_history.is_over_rounded(scored, self.source_index.get_line_text(answer_location)):
                return self._make_cause("over-rounded", messages.describe_over_rounding(scored), answer_location)
            if cause := self._diagnose_hardcoded_number(scored, failure, answer_location):
                return cause
        if hardcoded_size := find_hardcoded_size(scored, self.source_index, answer_location):
            finding, location = hardcoded_size
            return self._make_cause((finding.id, location), finding, location)
        return self._make_cause(scored.check.id, messages.describe_unrecognized_failure(scored), answer_location)

    def _diagnose_hardcoded_number(
        self, scored: ScoredQuestion, mismatch: Mismatch, answer_location: SourceLine | None
    ) -> _Cause | None:
        """Return a cause if the answer is correct on the base dataset and keeps that value on every variant."""
        result, source_index = scored.check_result, self.source_index
        if result.spec.is_base_dataset or not _is_constant_answer(scored):
            return None

        def make_cause(name: str, location: SourceLine | None) -> _Cause:
            finding = messages.describe_hardcoded_number(scored, mismatch, name)
            return self._make_cause("typed-number", finding, location)

        # If a provided variable was overwritten with a literal, the answer's formula is not at fault.
        shown_names = self.exercise.settings.setup.show
        for name in shown_names:
            is_constant = assignment_history.is_constant([name], self.evaluation.public_runs)
            if is_constant and not is_equivalent(result.get_actual(name), result.get_expected(name)):
                return make_cause(name, source_index.find_assignment(name))
        # A formula such as `TP / TP` is constant without being hard-coded.
        tokens = set(re.findall(r"\w+", source_index.get_assigned_expression(answer_location)))
        if tokens & set(shown_names) and not any(token.isdigit() for token in tokens):
            return None
        # The literal may be in the assignment of a variable that the answer reads.
        for name in sorted(filter(str.isidentifier, tokens)):
            location = source_index.find_assignment(name, answer_location) if answer_location else None
            if location and re.fullmatch(r"[\d\s.,()]+", source_index.get_assigned_expression(location)):
                return make_cause(name, location)
        return make_cause(mismatch.access_path.name, answer_location)

    def _diagnose_failed_call(
        self, scored: ScoredQuestion, failure: CallFailure, location: SourceLine | None
    ) -> _Cause:
        finding = execution_errors.explain_failed_call(failure, self.limits, _is_suite_test(scored))
        if frames := failure.raised.frames:
            finding, location = self._locate_fault(finding, SourceLine(frames[-1].cell, frames[-1].line), frames)
        return self._make_cause(location or scored.check.id, finding, location, is_primary=True)

    def _diagnose_missing_answer(self, scored: ScoredQuestion, failure: MissingAnswer) -> _Cause:
        name = failure.name
        if not failure.function_name and (error := root_cause.find_error_preventing_assignment(name, self.base_run)):
            # If the statement failed because it reads another missing answer, report that answer instead.
            if not (unanswered_name := self._find_unanswered_dependency(error)):
                return self._block_by_error(scored, error)
            name = unanswered_name
        elif cause := self._find_recorded_cause(name):
            return self._block_question(scored, cause)
        elif cause := self._diagnose_failed_prerequisite(scored):
            return cause
        elif not failure.function_name:
            error = root_cause.find_error_interrupting_answer(name, self.base_run, self.source_index)
            if error and not self._find_unanswered_dependency(error):
                return self._block_question(scored, self._diagnose_execution_error(error))
        if recorded_cause := self._causes.get(("unanswered", name)):
            return self._block_question(scored, recorded_cause)
        location = assignment_history.locate_variable(name, scored.check_results[0], self.source_index)
        location = assignment_history.prefer_module_definition(location, [name], self.source_index)
        line_text = self.source_index.get_line_text(location)
        if _is_suite_test(scored):
            finding = explain_unwritten_function(name)
        else:
            finding = explain_missing_answer(name, failure.function_name, line_text, self.evaluation, self.source_index)
        return self._make_cause(("unanswered", name), finding, location)

    def _find_recorded_cause(self, name: str) -> _Cause | None:
        """Return the cause of the first diagnosed question that reads only `name`."""
        for scored in self._failed_questions:
            if scored.names == [name] and scored.check.id in self._cause_by_question:
                return self._cause_by_question[scored.check.id]
        return None

    def _block_by_error(self, scored: ScoredQuestion, error: ExecutionError) -> _Cause:
        """Block `scored` on `error`, or on a failed prerequisite's cause if `error` occurred inside its function."""
        for other in self._failed_questions:
            is_in_failed_function = any(frame.function in other.names for frame in error.frames)
            if is_in_failed_function and other.check.id in scored.check.options.needs:
                return self._block_question(scored, self._cause_by_question[other.check.id])
        return self._block_question(scored, self._diagnose_execution_error(error))

    def _diagnose_failed_prerequisite(self, scored: ScoredQuestion) -> _Cause | None:
        for question_id in scored.check.options.needs:
            if question_id in self._cause_by_question:
                return self._block_question(scored, self._cause_by_question[question_id])
        return None

    def _block_question(self, scored: ScoredQuestion, cause: _Cause) -> _Cause:
        """Mark `scored` as blocked, and return `cause`."""
        self.blocked_ids.add(scored.check.id)
        return cause

    def _diagnose_execution_error(self, error: ExecutionError, is_base_dataset: bool = True) -> _Cause:
        finding = execution_errors.explain_execution_error(error.kind, error.exception_name, error.message, self.limits)
        finding, location = self._locate_fault(finding, error.source_line, error.frames)
        if not is_base_dataset:
            finding = execution_errors.add_variant_context(finding)
        if location.cell != error.position.cell:
            caller = self.source_index.describe_cell(error.position.cell)
            finding = replace(finding, message=f"{finding.message} (Called from {caller}.)")
        return self._make_cause(location, finding, location, is_primary=True)

    def _locate_fault(
        self, finding: Finding, source_line: SourceLine, frames: list[TracebackFrame]
    ) -> tuple[Finding, SourceLine]:
        """Return `finding` and `source_line`, redirected to the caller if `frames` enter a function that passes."""
        if faulty_call := root_cause.find_faulty_caller(frames, self._passing_names):
            caller_location, function_name = faulty_call
            return execution_errors.add_callee_context(function_name, finding), caller_location
        return finding, source_line

    def _locate_answer(self, scored: ScoredQuestion) -> SourceLine | None:
        return assignment_history.locate_answer(scored, self.source_index)

    def _find_unanswered_dependency(self, error: ExecutionError) -> str | None:
        """Return the name of a blank answer that the statement of `error` reads and does not itself set."""
        for name in self.exercise.answer_names:
            is_dependency = name in error.undefined_names and name not in error.blocked_names
            if is_dependency and self.base_run.get_actual(name) is UNSET:
                return name
        return None

    @cached_property
    def _passing_names(self) -> set[str]:
        """The names that a passing question reads, and no failed question does."""
        passed_questions = [scored for scored in self.evaluation.scored_questions if scored.has_passed]
        failed_names = {name for scored in self._failed_questions for name in scored.names}
        return {name for scored in passed_questions for name in scored.names} - failed_names

    @cached_property
    def _has_passing_variant_answer(self) -> bool:
        """Whether a data-dependent answer is correct on every variant, which suggests that the data is unchanged."""
        return any(
            scored.has_passed and scored.check.options.variants and not _is_constant_answer(scored)
            for scored in self.evaluation.scored_questions
        )

    def _make_cause(
        self, key: Hashable, finding: Finding, location: SourceLine | None, is_primary: bool = False
    ) -> _Cause:
        return _Cause(key, self.source_index.attach_location(finding, location), is_primary)


def _is_suite_test(scored: ScoredQuestion) -> bool:
    """Return whether `scored` is a test of a project's suite, which imports modules and reads no variable."""
    return bool(scored.check_result.exercise.settings.modules) and not scored.names


def _is_constant_answer(scored: ScoredQuestion) -> bool:
    return assignment_history.is_constant(list(scored.check_results[0].answers), scored.check_results)
