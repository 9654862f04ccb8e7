"""Run every question against one version of a submission, and score it.

The public datasets come first, since only they may appear in feedback. Then come the hidden datasets, which the author
wrote, and the secret variants, which are generated from a key.
"""

from collections.abc import Mapping
from dataclasses import replace

from grader.analysis import library_use, printed_numbers, printed_text
from grader.checks.proxy.failures import CustomFailure, ManualReviewRequired
from grader.evaluation.background import run_variants_in_background
from grader.evaluation.check_runner import CheckRunner
from grader.evaluation.checkpoint_selection import (
    get_last_checkpoint,
    select_best_checkpoints,
    select_initial_checkpoints,
)
from grader.evaluation.executor import Executor
from grader.evaluation.plan import GradingPlan, Question
from grader.evaluation.results import Evaluation
from grader.evaluation.run_spec import RunSpec
from grader.evaluation.runs import AnswerInferrer, AnswerValues, CheckResult
from grader.evaluation.scoring import ScoredQuestion, can_lose_points, score_hidden_check, score_question

ResultsByQuestion = Mapping[Question, list[CheckResult]]


def evaluate_submission(
    plan: GradingPlan, executor: Executor, base_spec: RunSpec, *, collect_all_answers: bool = False
) -> Evaluation:
    """Evaluate the program that `base_spec` describes on every dataset of `plan`. `executor`'s session must be new.

    With `collect_all_answers`, every check continues past a mismatch, which fingerprinting a mistake needs.
    """
    return _Evaluator(plan, executor, base_spec).evaluate_questions(collect_all_answers)


class _Evaluator:
    def __init__(self, plan: GradingPlan, executor: Executor, base_spec: RunSpec) -> None:
        self.plan, self.executor, self.runner = plan, executor, CheckRunner(executor)
        self.base_spec, self.perturbed_spec = base_spec, replace(base_spec, is_perturbed=True)
        self.public_specs = [base_spec.replace_source(source) for source in plan.public_datasets]

    def evaluate_questions(self, collect_all_answers: bool) -> Evaluation:
        self._run_public_datasets()
        self._rerun_with_inferred_answers()
        public_results = self._get_public_results()
        violations = self._find_method_violations(public_results)
        answers = self._collect_answers(public_results, collect_all_answers)
        public_runs = [self.runner.get_completed_run(spec) for spec in self.public_specs]

        def score_questions(hidden: ResultsByQuestion, secret: ResultsByQuestion) -> list[ScoredQuestion]:
            return [
                score_question(
                    question,
                    results,
                    hidden.get(question, ()),
                    secret.get(question, ()),
                    violations.get(question),
                    answers[question],
                )
                for question, results in public_results.items()
            ]

        hidden_results, hidden_fractions = self._run_hidden_datasets(score_questions({}, {}))
        secret_results = self._run_secret_variants(score_questions(hidden_results, {}))
        last_checkpoints = {
            question: get_last_checkpoint(self.runner, question) for question in self.runner.checkpoints
        }
        scored_questions = score_questions(hidden_results, secret_results)
        return Evaluation(
            self.executor.submission,
            public_runs,
            scored_questions,
            hidden_fractions,
            last_checkpoints,
            self._find_hidden_review_ids(),
        )

    def _find_hidden_review_ids(self) -> frozenset[str]:
        return frozenset(
            question.check.id
            for (question, spec, checkpoint), result in self.runner.check_results.items()
            if question.check.options.runs_in_submission and not spec.is_public
            if checkpoint == self.runner.checkpoints[question]
            if any(isinstance(failure, ManualReviewRequired) for failure in result.failures)
        )

    def _get_public_specs(self, question: Question) -> list[RunSpec]:
        return self.public_specs if question.uses_variants else [self.base_spec]

    def _get_public_results(self) -> ResultsByQuestion:
        return {
            question: self.runner.get_results(question, self._get_public_specs(question))
            for question in self.plan.public_questions
        }

    def _run_public_datasets(self) -> None:
        runner, questions, variant_questions = self.runner, self.plan.public_questions, self.plan.variant_questions
        if background_executor := self.executor.create_background_executor(self.base_spec):
            with background_executor:
                background_executor.session.start_child()  # a secondary child must start before the primary one
                select_initial_checkpoints(runner, questions)
                with run_variants_in_background(background_executor, runner, self.public_specs, variant_questions):
                    runner.run_checks(self.base_spec, questions)
        else:
            select_initial_checkpoints(runner, questions)
            runner.run_checks(self.base_spec, questions)
        for spec in self.public_specs[1:]:
            runner.run_checks(spec, variant_questions)
        select_best_checkpoints(runner, {question: self._get_public_specs(question) for question in questions})

    def _rerun_with_inferred_answers(self) -> None:
        """Look in the output for answers that have no variable, and run their questions again with what is found."""
        inferrers = self._find_inferrers()
        self.runner.set_inferrers(inferrers)
        if questions := [question for question in self.plan.public_questions if inferrers.keys() & question.names]:
            self.runner.run_checks(self.base_spec, questions)
            for spec in self.public_specs[1:]:
                self.runner.run_checks(spec, [question for question in questions if question.uses_variants])

    def _find_inferrers(self) -> dict[str, AnswerInferrer]:
        plan, base_run = self.plan, self.runner.get_completed_run(self.base_spec)
        inferrers: dict[str, AnswerInferrer] = {}
        if names := printed_numbers.find_unresolved_names(plan, self._get_public_results()):
            public_runs = [self.runner.get_completed_run(spec) for spec in self.public_specs]
            perturbed_run = self.runner.get_completed_run(self.perturbed_spec) if base_run.output.used_library else None
            inferrers |= printed_numbers.infer_numeric_answers(plan, names, public_runs, perturbed_run)
        return inferrers | printed_text.infer_text_answers(plan, self.executor.submission, base_run.output)

    def _find_method_violations(self, public_results: ResultsByQuestion) -> dict[Question, CustomFailure]:
        """Return a failure for each `by_hand` question whose answer changes when the library is perturbed."""
        questions = [question for question in self.plan.public_questions if question.check.options.by_hand]
        if not questions or not self.executor.session.used_library:
            return {}
        perturbed_results = self.runner.run_uncached_checks(self.perturbed_spec, questions, continue_on_mismatch=True)
        return {
            question: library_use.make_violation(question.check.id)
            for question, perturbed_result in zip(questions, perturbed_results, strict=True)
            if library_use.is_from_library(public_results[question][0], perturbed_result)
        }

    def _collect_answers(
        self, public_results: ResultsByQuestion, collect_all_answers: bool
    ) -> dict[Question, list[AnswerValues]]:
        """Return each question's values by public run.

        A check stops at its first mismatch, but only a later value may tell two known mistakes apart. So a question
        that has a fingerprint runs again, to the end.
        """
        answers = {question: [result.answers for result in results] for question, results in public_results.items()}
        fingerprints = self.plan.exercise.reference.fingerprints
        fingerprinted_ids = {question_id for fingerprint in fingerprints for question_id in fingerprint.differences}
        for run_index, spec in enumerate(self.public_specs):
            questions = [
                question
                for question, results in public_results.items()
                if collect_all_answers or question.check.id in fingerprinted_ids
                if run_index < len(results) and _has_stopped_early(results[run_index])
            ]
            if questions:
                complete_results = self.runner.run_uncached_checks(spec, questions, continue_on_mismatch=True)
                for question, result in zip(questions, complete_results, strict=True):
                    answers[question][run_index] = result.answers
        return answers

    def _run_hidden_datasets(self, scores: list[ScoredQuestion]) -> tuple[ResultsByQuestion, list[float] | None]:
        """Return the public questions' results on the hidden variants, and each hidden check's score fraction.

        The variants are skipped if no hidden check uses them and no question in `scores` has points left to lose.
        """
        plan, runner = self.plan, self.runner
        if not plan.hidden_datasets:
            return {}, None
        base_spec, *variant_specs = map(self.base_spec.replace_source, plan.hidden_datasets)
        select_initial_checkpoints(runner, plan.hidden_questions)
        if plan.hidden_questions:
            runner.run_checks(base_spec, plan.hidden_questions)
        hidden_variant_questions = [question for question in plan.hidden_questions if question.uses_variants]
        if not hidden_variant_questions and not _find_undecided_questions(scores):
            variant_specs = []
        for spec in variant_specs:
            runner.run_checks(spec, [*plan.variant_questions, *hidden_variant_questions])
        specs_by_question = {
            question: [base_spec, *variant_specs] if question.uses_variants else [base_spec]
            for question in plan.hidden_questions
        }
        select_best_checkpoints(runner, specs_by_question)
        score_fractions = [
            score_hidden_check(question.check, runner.get_results(question, specs))
            for question, specs in specs_by_question.items()
        ]
        results = {question: runner.get_results(question, variant_specs) for question in plan.variant_questions}
        return results, score_fractions

    def _run_secret_variants(self, scores: list[ScoredQuestion]) -> ResultsByQuestion:
        """Run the first secret variant, and the rest only if a question that can lose points fails it.

        A run includes every question that was recorded with it, since one check may set up state for the next.
        """
        plan, runner = self.plan, self.runner
        questions = [
            question for question in plan.variant_questions if question.check.id in plan.variant_set.question_ids
        ]
        pending_questions = [question for question in _find_undecided_questions(scores) if question in questions]
        specs: list[RunSpec] = []
        for source in plan.secret_datasets:
            if not pending_questions:
                break
            specs.append(self.base_spec.replace_source(source))
            runner.run_checks(specs[-1], plan.variant_questions)
            pending_questions = [
                question for question in pending_questions if not runner.get_results(question, specs)[0].has_passed
            ]
        return {question: runner.get_results(question, specs) for question in questions}


def _find_undecided_questions(scores: list[ScoredQuestion]) -> list[Question]:
    """Return the questions whose score a further variant could lower."""
    return [scored.question for scored in scores if scored.question.uses_variants and can_lose_points(scored)]


def _has_stopped_early(result: CheckResult) -> bool:
    """Return whether the check failed before it may have made all of its calls on the student's objects."""
    return not result.has_passed and result.context.call_log.has_object_requests and not result.is_terminated
