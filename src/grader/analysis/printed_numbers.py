"""Infer a numeric answer that has no variable of its name, from the printed output or a similarly named variable."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from grader.analysis.output_parser import (
    LabelledNumber,
    PrintedLine,
    PrintedNumber,
    iter_labelled_numbers,
    parse_output_line,
    parse_output_lines,
)
from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.evaluation.plan import GradingPlan, Question
from grader.evaluation.run_spec import RunSpec
from grader.evaluation.runs import AnswerInferrer, CheckResult, CompletedRun
from grader.runtime.protocol import END, Position, StatementOutput
from grader.values.tolerance import is_close
from grader.values.type_checks import is_number

_MAX_TRUSTED_CANDIDATES = 3  # if more numbers compete, only the first and the last are graded automatically
_MAX_EXTRA_LABEL_WORDS = 3  # a line with more words besides its names is a remark, not a label
_MAX_NUMBERS_PER_LINE = 100
_MAX_CANDIDATES = 1500

_NumberKey = tuple[Hashable, int]  # a key that identifies a line across runs, and the index of a number on that line
_NumbersByKey = dict[_NumberKey, tuple[PrintedLine, PrintedNumber]]


def find_unresolved_names(plan: GradingPlan, public_results: Mapping[Question, list[CheckResult]]) -> list[str]:
    """Return the numeric answers that may be printed instead of assigned, and that a failed question reads."""
    settings = plan.exercise.settings
    failed_questions = [
        question for question, results in public_results.items() if not all(result.has_passed for result in results)
    ]
    names = []
    for answer in plan.answer_specs:
        printed = settings.get_answer_rules(answer.name).printed
        may_be_printed = answer.is_number and (settings.printed_answers if printed is None else printed)
        if may_be_printed and any(answer.name in question.names for question in failed_questions):
            names.append(answer.name)
    return names


def infer_numeric_answers(
    plan: GradingPlan, names: list[str], public_runs: list[CompletedRun], perturbed_run: CompletedRun | None
) -> dict[str, AnswerInferrer]:
    """Return an inferrer for each of `names` that the output seems to answer.

    `perturbed_run` shows which numbers come from a library. It is None if the submission used no watched function.
    """
    search = _NumberSearch(plan, public_runs[0], perturbed_run)
    inferrers = {}
    for name in names:
        uses_variants = any(name in question.names for question in plan.variant_questions)
        if inferrer := search.select_inferrer(name, public_runs if uses_variants else public_runs[:1]):
            inferrers[name] = inferrer
    return inferrers


@dataclass(frozen=True)
class _Candidate:
    """A number in the output, at one scale, that may answer `name`. It is an AnswerInferrer for that number."""

    search: "_NumberSearch"
    name: str
    key: _NumberKey
    scale: int  # the divisor: 100 for a percentage, and 10,000 for one that was multiplied by 100 twice
    labelled_number: LabelledNumber | None  # None unless `name` labels the number

    def __call__(self, run: CompletedRun) -> InferredAnswer | None:
        line, number = self.search.get_numbers(run).get(self.key, (None, None))
        if not line or not number:
            return None
        value, expected = number.value / self.scale, run.get_expected(self.name)
        if _is_variable(line):
            return InferredAnswer(value, variable=_get_variable_name(line))
        margin = 0.0
        if is_number(expected):
            margin = min(number.compute_tolerance(expected, self.scale), 0.05 * abs(expected))
        return InferredAnswer(value, margin, printed_at=line.location)

    @property
    def is_labelled_value(self) -> bool:
        """Whether the number has a label and is one of its line's values, rather than an incidental integer."""
        labelled = self.labelled_number
        return bool(labelled and labelled.number in labelled.line.values)

    def is_correct(self, run: CompletedRun) -> bool:
        """Return whether the number is the expected value in `run`. Rounding is allowed unless a tolerance is set."""
        inferred, expected = self(run), run.get_expected(self.name)
        if not inferred or not isinstance(inferred.value, float) or not is_number(expected):
            return False
        tolerance = run.exercise.settings.get_answer_rules(self.name).tolerance
        if is_close(inferred.value, expected, tolerance):
            return True
        return not tolerance and is_close(inferred.value, expected, inferred.margin)

    def matches_value(self, value: object, run: CompletedRun) -> bool:
        """Return whether the number in `run` is a rounding of `value`, either as printed or at `scale`."""
        _, number = self.search.get_numbers(run).get(self.key, (None, None))
        if not number or not is_number(value):
            return False
        return any(number.matches_value(value, scale) for scale in (1, self.scale))

    def is_varying(self, runs: list[CompletedRun]) -> bool:
        """Return whether the number in any of `runs` differs from the number in the base run."""
        base_answer, *other_answers = (self(run) for run in [self.search.base_run, *runs])
        return any(base_answer and other and other.value != base_answer.value for other in other_answers)


class _NumberSearch:
    """Searches the numbers of one submission for its answers. A `runs` argument starts with the base run."""

    def __init__(self, plan: GradingPlan, base_run: CompletedRun, perturbed_run: CompletedRun | None) -> None:
        self.settings, self.base_run, self._perturbed_run = plan.exercise.settings, base_run, perturbed_run
        aliases_by_name = {answer.name: answer.aliases for answer in plan.answer_specs if answer.is_number}
        self.name_matcher = AliasMatcher(aliases_by_name)
        self._numbers_by_spec: dict[RunSpec, _NumbersByKey] = {}

    def select_inferrer(self, name: str, runs: list[CompletedRun]) -> AnswerInferrer | None:
        """Return an inferrer for the number that most likely answers `name`, or None if there is no such number.

        In order of preference, that is a correct number with a label, a correct number without one (which goes to
        manual review), and the number that looks most like an answer.
        """
        candidates = self._find_candidates(name)
        correct = [candidate for candidate in candidates if all(map(candidate.is_correct, runs))]
        labelled = [
            candidate for candidate in candidates if candidate.labelled_number and not self._is_from_library(candidate)
        ]
        if inferrer := self._select_correct_labelled(labelled, correct, runs):
            return inferrer
        unlabelled = [candidate for candidate in correct if self._is_unlabelled_answer(candidate, runs)]
        if inferrer := self._select_correct_unlabelled(unlabelled, labelled, runs):
            return inferrer
        if name in self.base_run.output.variable_by_answer:  # an alias or a later assignment holds the answer
            return None
        return self._select_highest_ranked(candidates, unlabelled, runs)

    def _select_correct_labelled(
        self, labelled: list[_Candidate], correct: list[_Candidate], runs: list[CompletedRun]
    ) -> AnswerInferrer | None:
        """Return the first trusted candidate that is in both `labelled` and `correct`, or None if none is in both.

        If no such candidate is trusted, the student may have printed several attempts, so request manual review.
        """
        correct_labelled = [candidate for candidate in labelled if candidate in correct]
        if not correct_labelled:
            return None
        competitors = [
            candidate for candidate in labelled if candidate in correct or self._is_plausible(candidate, runs)
        ]
        trusted_keys = list(dict.fromkeys(candidate.key for candidate in competitors))
        if len(trusted_keys) > _MAX_TRUSTED_CANDIDATES:
            trusted_keys = [trusted_keys[0], trusted_keys[-1]]
        for candidate in correct_labelled:
            if candidate.key in trusted_keys:
                return candidate
        return self._make_review_inferrer(correct_labelled[0])

    def _select_correct_unlabelled(
        self, unlabelled: list[_Candidate], labelled: list[_Candidate], runs: list[CompletedRun]
    ) -> AnswerInferrer | None:
        """Request manual review of the first of `unlabelled` that the student calculated.

        Return None if there is none, or if the student clearly presents one of `labelled` as the answer instead.
        """
        if any(self._has_clear_label(candidate) and candidate.is_varying(runs[1:]) for candidate in labelled):
            return None
        for candidate in unlabelled:
            if not self._is_from_library(candidate):
                return self._make_review_inferrer(candidate)
        return None

    def _select_highest_ranked(
        self, candidates: list[_Candidate], unlabelled: list[_Candidate], runs: list[CompletedRun]
    ) -> _Candidate | None:
        """Return the best of the `candidates` that are labelled and at their printed scale, or are in `unlabelled`."""
        eligible = [
            candidate
            for candidate in candidates
            if (candidate.labelled_number and self._has_printed_scale(candidate)) or candidate in unlabelled
        ]
        return max(eligible, key=lambda candidate: self._rank_candidate(candidate, runs), default=None)

    def get_numbers(self, run: CompletedRun) -> _NumbersByKey:
        """Return the numbers in `run`, by a key that identifies the same number in every run."""
        if run.spec not in self._numbers_by_spec:
            lines = self._base_lines if run.spec == self.base_run.spec else self._parse_lines(run)
            self._numbers_by_spec[run.spec] = _index_numbers(lines)
        return self._numbers_by_spec[run.spec]

    def _parse_lines(self, run: CompletedRun) -> list[PrintedLine]:
        """Parse `run`'s output, then add a `name = value` line at END for each variable named like an answer."""
        variable_lines = [
            f"{name} = {value!r}"
            for name, value in run.output.float_variables.items()
            if self.name_matcher.find_matches(name)
        ]
        printed_lines = parse_output_lines(run.output.statement_outputs, self.name_matcher)
        end_output = StatementOutput(END)
        return printed_lines + [parse_output_line(text, end_output, self.name_matcher) for text in variable_lines]

    @cached_property
    def _base_lines(self) -> list[PrintedLine]:
        return self._parse_lines(self.base_run)

    def _find_candidates(self, name: str) -> list[_Candidate]:
        """Return the base run's numbers that may answer `name`, at each possible scale.

        A number that is printed after the variable `name` was assigned is excluded, since the variable is the answer.
        """
        assignment_position = self._find_assignment_position(name)
        is_print_requested = self.settings.get_answer_rules(name).printed
        expected = self.base_run.get_expected(name)
        candidates = []
        for key, (line, number) in self.get_numbers(self.base_run).items():
            if assignment_position and line.output.position >= assignment_position:
                continue
            labelled_numbers = self._labelled_numbers.get((line, number), [])
            labelled_number = next((labelled for labelled in labelled_numbers if labelled.name == name), None)
            if _is_variable(line):
                is_candidate = bool(is_print_requested and labelled_number)
            else:
                is_claimed = any(labelled.is_unambiguous for labelled in labelled_numbers)
                is_available = not is_claimed and not line.has_too_many_values
                is_candidate = bool(labelled_number or (is_print_requested and is_available))
            if is_candidate:
                scales = [1] if _is_variable(line) or abs(expected) > 1 else [1, 100, 10_000]
                candidates += [_Candidate(self, name, key, scale, labelled_number) for scale in scales]
        return candidates[:_MAX_CANDIDATES]

    def _find_assignment_position(self, name: str) -> Position | None:
        """Return where the variable `name`, in any letter case, first got a number, or failing that, any value."""
        output = self.base_run.output
        changes = [change for change in output.changes if change.name.lower() == name.lower() and not change.is_unset]
        for change in changes:
            if change.number is not None:
                return change.position
        if name in output.values and output.variable_by_answer.get(name, "").lower() == name.lower():
            return changes[0].position if changes else Position(0, 0)
        return None

    @cached_property
    def _labelled_numbers(self) -> dict[tuple[PrintedLine, PrintedNumber], list[LabelledNumber]]:
        labelled_numbers: dict[tuple[PrintedLine, PrintedNumber], list[LabelledNumber]] = {}
        for labelled in iter_labelled_numbers(self._base_lines):
            labelled_numbers.setdefault((labelled.line, labelled.number), []).append(labelled)
        return labelled_numbers

    def _is_from_library(self, candidate: _Candidate) -> bool:
        return bool(self._perturbed_run and candidate.is_varying([self._perturbed_run]))

    def _is_unlabelled_answer(self, candidate: _Candidate, runs: list[CompletedRun]) -> bool:
        """Return whether `candidate` has no label, varies with the data, and is not another answer's value."""
        if candidate.labelled_number:
            return False
        return candidate.is_varying(runs[1:]) and not self._is_another_answer(candidate, runs)

    def _is_another_answer(self, candidate: _Candidate, runs: list[CompletedRun]) -> bool:
        """Return whether `candidate` is the value of another answer's variable, as when two formulas are swapped."""
        other_names = [name for name in self.base_run.output.variable_by_answer if name != candidate.name]
        return any(all(candidate.matches_value(run.get_actual(name), run) for run in runs) for name in other_names)

    def _has_printed_scale(self, candidate: _Candidate) -> bool:
        """Return whether `candidate` was printed, and has the scale that its text implies: 100 only with a % sign."""
        line, number = self.get_numbers(self.base_run)[candidate.key]
        is_fraction = abs(self.base_run.get_expected(candidate.name)) <= 1
        return not _is_variable(line) and candidate.scale == (100 if number.is_percent and is_fraction else 1)

    def _has_clear_label(self, candidate: _Candidate) -> bool:
        """Return whether `candidate` has an unambiguous label, on a line that has few other words."""
        labelled = candidate.labelled_number
        if not labelled or not labelled.is_unambiguous or not self._has_printed_scale(candidate):
            return False
        return len(self.name_matcher.find_unmatched_words(labelled.line.text)) <= _MAX_EXTRA_LABEL_WORDS

    def _is_plausible(self, candidate: _Candidate, runs: list[CompletedRun]) -> bool:
        """Return whether `candidate` may be an attempt at the answer: a labelled value that varies with the data."""
        if not candidate.is_labelled_value or not self._has_printed_scale(candidate):
            return False
        variant_runs = runs[1:]
        return not variant_runs or candidate.is_varying(variant_runs)

    def _rank_candidate(self, candidate: _Candidate, runs: list[CompletedRun]) -> tuple[int, ...]:
        """Return a sort key that is higher if `candidate` looks like the answer, not a remark or a cross-check."""
        has_label = self._has_clear_label(candidate)
        is_from_student = not self._is_from_library(candidate)
        is_varying = candidate.is_varying(runs[1:])
        return (
            has_label and is_from_student and is_varying,
            sum(map(candidate.is_correct, runs)),
            has_label,
            is_varying,
            candidate.is_labelled_value,
            is_from_student,
        )

    def _make_review_inferrer(self, candidate: _Candidate) -> AnswerInferrer:
        """Return an inferrer that reads `candidate` and requests manual review of it."""
        line, number = self.get_numbers(self.base_run)[candidate.key]
        review_text = f"{number.text} is right for {candidate.name}, if that is what is meant by: {line.text.strip()}"
        advice = f"To have it marked at once, store it in `{candidate.name}`."
        return lambda run: replace(candidate(run) or InferredAnswer(), review_text=review_text, advice=advice)


def _index_numbers(lines: list[PrintedLine]) -> _NumbersByKey:
    """Key each number in `lines` so that the key does not depend on the data.

    A variable's line is identified by the variable's name. A printed line is identified by its statement, its labels,
    and its ordinal among the lines with numbers that share both.
    """
    numbers: _NumbersByKey = {}
    line_counts: Counter[Hashable] = Counter()
    for line in lines:
        signature = (line.output.position, *(alias_match.name for alias_match in line.alias_matches))
        line_counts[signature] += bool(line.numbers)
        line_key = _get_variable_name(line) if _is_variable(line) else (signature, line_counts[signature])
        for index, number in enumerate(line.numbers[:_MAX_NUMBERS_PER_LINE]):
            numbers[line_key, index] = (line, number)
    return numbers


def _is_variable(line: PrintedLine) -> bool:
    """Return whether `line` was generated from a variable, rather than printed."""
    return line.output.position == END


def _get_variable_name(line: PrintedLine) -> str:
    return line.text.partition(" ")[0]
