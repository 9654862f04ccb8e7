"""Run questions' checks against one submission, in any run and at any checkpoint, and cache the results."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from grader.checks.fixtures.context import CheckContext, LoadFailures
from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.checks.proxy.backends import ReplayBackend
from grader.checks.proxy.failures import (
    BrokenCheckError,
    CallFailure,
    CheckFailure,
    ForbiddenCodeFailure,
    MissingAnswer,
)
from grader.errors import ExerciseError
from grader.evaluation.executor import Executor
from grader.evaluation.forbidden_code import begin_forbid_check, find_forbidden_code
from grader.evaluation.live_backend import LiveBackend
from grader.evaluation.partial_credit import find_partial_credit_rules
from grader.evaluation.plan import Question
from grader.evaluation.run_spec import RunSpec
from grader.evaluation.runs import AnswerInferrer, CheckResult, CompletedRun
from grader.runtime.protocol import END, CheckpointCandidates, Position

_MAX_TERMINATED_CASES = 2  # after this many, a question's other cases are assumed to terminate the child too


class CheckKey(NamedTuple):
    question: Question
    spec: RunSpec
    checkpoint: Position


class CheckRunner:
    """Runs checks on `executor`'s current session. `checkpoint_selection` decides where each question is checked."""

    def __init__(self, executor: Executor) -> None:
        self.exercise, self.executor = executor.exercise, executor
        self.check_results: dict[CheckKey, CheckResult] = {}
        self.checkpoints: dict[Question, Position] = {}  # the selected one, which is the same in every run
        self.checkpoint_candidates: dict[Question, CheckpointCandidates] = {}
        self._inferrers: Mapping[str, AnswerInferrer] = {}
        self._inferred_answers: dict[RunSpec, dict[str, InferredAnswer]] = {}
        # By case index. A case that hung is not run again on another dataset, where it would cost another timeout.
        self._terminated_cases: dict[tuple[Question, Position], dict[int, CallFailure]] = {}
        self._suite_load_failures: LoadFailures = {}

    def copy_with_executor(self, executor: Executor) -> "CheckRunner":
        """Return a runner for `executor`, with the same checkpoints and no results."""
        check_runner = CheckRunner(executor)
        check_runner.checkpoints = dict(self.checkpoints)
        check_runner.checkpoint_candidates = dict(self.checkpoint_candidates)
        return check_runner

    def merge_results(self, other: "CheckRunner") -> None:
        """Adopt the results of `other`, which ran the same program on other datasets."""
        self.check_results |= other.check_results
        self.executor.merge_outputs(other.executor)

    def set_inferrers(self, inferrers: Mapping[str, AnswerInferrer]) -> None:
        """Take the answers named in `inferrers` from each run's output, and discard the results that read them."""
        self._inferrers, self._inferred_answers = inferrers, {}
        self.check_results = {
            key: result for key, result in self.check_results.items() if not inferrers.keys() & key.question.names
        }

    def get_completed_run(self, spec: RunSpec) -> CompletedRun:
        return CompletedRun(self.exercise, spec, self.executor.get_output(spec), self._infer_answers(spec))

    def get_results(self, question: Question, specs: Iterable[RunSpec]) -> list[CheckResult]:
        """Return the cached result of `question`, at its selected checkpoint, for each of `specs`."""
        return [self.check_results[CheckKey(question, spec, self.checkpoints[question])] for spec in specs]

    def run_checks(self, spec: RunSpec, questions: Iterable[Question]) -> None:
        """Run `questions` at their selected checkpoints in the run `spec`, and cache the results."""
        keys = [CheckKey(question, spec, self.checkpoints[question]) for question in questions]
        self.run_pending_checks(keys, [spec])
        if spec.is_public:
            self.executor.get_output(spec)  # feedback describes the whole run
        else:
            self.executor.discard_paused_run()

    def run_pending_checks(self, keys: list[CheckKey], spec_order: list[RunSpec]) -> None:
        """Run the `keys` that have no cached result, by `spec_order` and then in program order."""
        for key in sorted(keys, key=lambda key: (spec_order.index(key.spec), key.checkpoint)):
            if key not in self.check_results:
                self.check_results[key] = self._apply_partial_credit(key, self._run_check(key))
        for key in keys:
            # A check that ran before the end of the file has only the output up to its checkpoint.
            if (
                key.spec.is_public
                and (output := self.executor.get_output(key.spec)) is not self.check_results[key].output
            ):
                self.check_results[key] = replace(self.check_results[key], output=output)

    def run_uncached_checks(
        self, spec: RunSpec, questions: list[Question], continue_on_mismatch: bool = False
    ) -> list[CheckResult]:
        """Run `questions` in a new run of `spec`, and return their results without caching them."""
        self.executor.discard_paused_run()
        results = {
            question: self._run_check(CheckKey(question, spec, self.checkpoints[question]), continue_on_mismatch)
            for question in sorted(questions, key=self.checkpoints.__getitem__)
        }
        return [results[question] for question in questions]

    def _infer_answers(self, spec: RunSpec) -> Mapping[str, InferredAnswer]:
        if self._inferrers and spec not in self._inferred_answers:
            run = CompletedRun(self.exercise, spec, self.executor.get_output(spec), {})
            answers = {name: infer_answer(run) or InferredAnswer() for name, infer_answer in self._inferrers.items()}
            self._inferred_answers[spec] = answers
        return self._inferred_answers.get(spec, {})

    def _apply_partial_credit(self, key: CheckKey, result: CheckResult) -> CheckResult:
        """Return `result` with the best partial-credit rule that predicts its values, if there is one."""
        is_forbidden = any(isinstance(failure, ForbiddenCodeFailure) for failure in result.failures)
        if result.has_passed or is_forbidden or not key.spec.recording.partial_credit_values:
            return result
        question_id, code = key.question.check.id, self.executor.submission.code
        rules = find_partial_credit_rules(result, question_id, code)
        if rules and result.context.call_log.has_object_requests:
            # The check stopped at its first mismatch, and the rule must also predict the later values.
            rules = find_partial_credit_rules(self._run_check(key, continue_on_mismatch=True), question_id, code)
        if not rules:
            return result
        is_full_credit = rules[0].score_fraction == 1
        failures = [None if is_full_credit else failure for failure in result.failures]
        return replace(result, failures=failures, partial_credit_rule=rules[0])

    def _run_check(self, key: CheckKey, continue_on_mismatch: bool = False) -> CheckResult:
        question, spec, checkpoint = key
        inferred_answers = self._infer_answers(spec)
        checkpoint_output = self.executor.get_output(spec, checkpoint)
        output = self.executor.outputs.get((spec, END), checkpoint_output)
        replay, reference = ReplayBackend(spec.recording, question.check.id), self.exercise.reference
        is_test_cell = bool(question.check.options.test_cell)
        later_cells = self.executor.submission.cells[checkpoint.cell + 1 :] if is_test_cell else []
        context = CheckContext(
            self.exercise.settings,
            student_backend=LiveBackend(self.executor, spec, checkpoint, inferred_answers),
            reference_backend=replay,
            replay=replay,
            run_output=output,
            sorted_by=reference.sort_columns,
            inferred_answers=inferred_answers,
            is_seeded=reference.has_seeded_calls and not is_test_cell,
            continue_on_mismatch=continue_on_mismatch,
            later_code="\n".join(cell.source for cell in later_cells),
            get_answer_cells=self.executor.cell_matcher.find_answer_cells,
            suite_load_failures=self._suite_load_failures,
        )
        failures = (
            self._run_cases_with_forbid(key, context)
            if question.check.options.forbid
            else self._run_cases(key, context)
        )
        if is_test_cell:
            self.executor.mark_test_cell_as_run(spec, checkpoint)
        if question.requires_checkpoint and question.anchors and not self.checkpoint_candidates[question].is_answered:
            # The variable's value at this checkpoint comes from provided code, or from another question's answer.
            failures = [MissingAnswer(question.anchors.names[0]) if failure else None for failure in failures]
        return CheckResult(
            self.exercise, spec, output, inferred_answers, checkpoint, context, failures, checkpoint_output.values
        )

    def _run_cases_with_forbid(self, key: CheckKey, context: CheckContext) -> list[CheckFailure | None]:
        """Run the cases. If the answer executed forbidden code, every case fails for that reason."""
        begin_forbid_check(self.executor, key.spec, key.checkpoint)
        failures = self._run_cases(key, context)
        if any(isinstance(failure, CallFailure) and failure.is_terminated for failure in failures):
            return failures
        violation = find_forbidden_code(self.executor, key.spec, key.checkpoint, key.question)
        return [violation or failure for failure in failures]

    def _run_cases(self, key: CheckKey, context: CheckContext) -> list[CheckFailure | None]:
        """Return each case's failure, or None for one that passed."""
        terminated_cases = self._terminated_cases.setdefault((key.question, key.checkpoint), {})
        failures: list[CheckFailure | None] = []
        for case_index in range(len(key.question.check.cases)):
            failure: CheckFailure | None
            if case_index in terminated_cases:
                failure = terminated_cases[case_index]
            elif len(terminated_cases) >= _MAX_TERMINATED_CASES and not self._has_passed_before(key, case_index):
                failure = next(iter(terminated_cases.values()))
            else:
                failure = _run_case(key, context, case_index)
                if isinstance(failure, CallFailure) and failure.is_terminated:
                    terminated_cases[case_index] = failure
            failures.append(failure)
        return failures

    def _has_passed_before(self, key: CheckKey, case_index: int) -> bool:
        """Return whether the case passed in the first run that checked `key`'s question at that checkpoint."""
        for earlier_key, result in self.check_results.items():
            if (earlier_key.question, earlier_key.checkpoint) == (key.question, key.checkpoint):
                return result.failures[case_index] is None
        return False


def _run_case(key: CheckKey, context: CheckContext, case_index: int) -> CheckFailure | None:
    """Run one case. Raise ExerciseError if the check itself is broken, without details unless the run is public."""
    try:
        return key.question.check.run_case(context, case_index)
    except ExerciseError as error:
        if context.continue_on_mismatch:  # the check ran past the assertion that would have stopped it
            return None
        if key.spec.is_public:
            raise
        # The message could contain hidden data, and it reaches the student.
        if isinstance(error, BrokenCheckError):
            raise ExerciseError(error.redacted_message) from None
        raise ExerciseError("A hidden check or variant is broken. The author should run `grader verify`.") from None
