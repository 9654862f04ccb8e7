"""Build the Result from an evaluation. Of hidden tests it has only the score, so a student may see all of it."""

from collections import defaultdict

from msgspec.structs import replace

from grader.checks.check import Check
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import ManualReviewRequired
from grader.evaluation.plan import GradingPlan
from grader.evaluation.results import Evaluation
from grader.evaluation.scoring import ScoredQuestion
from grader.feedback.answer_extraction import AnswerExtractor
from grader.feedback.blank_submission import diagnose_blank_submission
from grader.feedback.diagnosis import Diagnosis
from grader.feedback.disclosure import can_pass_by_hardcoding
from grader.feedback.hidden_scores import get_hidden_question_id, merge_hidden_scores
from grader.feedback.module_files import add_module_findings
from grader.feedback.notes import build_notes
from grader.feedback.skipped_code import find_skipped_causes
from grader.feedback.source_index import SourceIndex
from grader.result import (
    Answer,
    Finding,
    FindingId,
    Listing,
    QuestionResult,
    QuestionStatus,
    Result,
    Status,
    compute_max_score,
    compute_total_score,
    detect_image_type,
    replace_surrogates,
)
from grader.runtime.protocol import MAX_IMAGES, MAX_TABLES, RunOutput, StatementOutput
from grader.submission.parser import Submission
from grader.values.deserialization import OpaqueObject
from grader.values.formatting import format_distinct_values, format_value
from grader.values.schema import UNSET
from grader.values.type_checks import is_number

_MAX_ANSWER_LENGTH = 20_000
_MAX_LENGTH_PER_END = 4_000


def build_result(plan: GradingPlan, evaluation: Evaluation) -> Result:
    """Return the Result for `evaluation`: its scores and findings, with nothing hidden. It runs no code."""
    submission, exercise = evaluation.submission, evaluation.base_run.exercise
    source_index = SourceIndex(submission, evaluation.base_run.output.aborted_lines)
    diagnosis = Diagnosis(evaluation, source_index, plan.limits)
    questions, hidden_failure_ids = _build_question_results(plan, evaluation, diagnosis.blocked_ids)

    listings = _build_listings(submission, evaluation.base_run.output)
    extractor = AnswerExtractor(exercise, submission, listings)
    answers = extractor.extract_answers(questions, evaluation.scored_questions)
    questions = [_fill_answer_from_summary(question, answers[question.id]) for question in questions]

    blank_ids = {question.id for question in questions if not answers[question.id].group_key}
    has_text = bool(extractor.text_cells)
    blank_findings = diagnose_blank_submission(exercise, submission, questions, blank_ids, has_text)
    unreported_blank_ids = blank_ids.difference(*(finding.questions for finding in blank_findings))

    hidden_names = _get_hidden_names(evaluation, plan.hidden_checks)
    skipped_causes = find_skipped_causes(evaluation, questions, hidden_names, source_index)
    notes = build_notes(evaluation, source_index, unreported_blank_ids)
    findings = _drop_superseded_notes((*blank_findings, *diagnosis.findings, *skipped_causes, *notes), skipped_causes)

    return Result(
        file=submission.name,
        exercise=exercise.id,
        status=_get_status(questions, is_blank=bool(blank_findings)),
        score=compute_total_score(questions),
        max_score=compute_max_score(questions),
        review_points=sum((question.max_score for question in questions if question.status == "review"), 0.0),
        hidden_points=exercise.reference.hidden_points if evaluation.hidden_score_fractions is None else 0.0,
        questions=tuple(questions),
        findings=_add_hidden_check_finding(add_module_findings(findings, submission), hidden_failure_ids),
        numbers=_collect_numeric_answers(evaluation),
        notebook=submission.kind == "notebook",
        modules={module.path: module.submitted_path for module in submission.modules},
        listings=listings,
        texts=extractor.text_cells,
        answers=answers,
    )


def _build_question_results(
    plan: GradingPlan, evaluation: Evaluation, blocked_ids: set[str]
) -> tuple[list[QuestionResult], tuple[str, ...]]:
    """Return the public and hidden questions' results, and the ids of the questions that fail only a hidden check."""
    public_questions = [
        _build_question_result(scored, scored.check.id in blocked_ids) for scored in evaluation.scored_questions
    ]
    return merge_hidden_scores(
        public_questions, plan.hidden_checks, evaluation.hidden_score_fractions or [], evaluation.hidden_review_ids
    )


def _get_status(questions: list[QuestionResult], is_blank: bool) -> Status:
    has_failed_question = any(question.status in ("failed", "blocked") for question in questions)
    return "failed" if is_blank or has_failed_question else "passed"


def _add_hidden_check_finding(findings: tuple[Finding, ...], question_ids: tuple[str, ...]) -> tuple[Finding, ...]:
    """Return `findings` with one more, ahead of the notes, if any `question_ids` failed a hidden check."""
    if not question_ids:
        return findings
    hidden_finding = Finding(
        id=FindingId.HIDDEN_CHECK,
        title="A hidden check did not pass",
        message="Hidden checks try your work on cases that you have not seen. Their details are not shown.",
        next_step="Fix anything else in this report first, then think about unusual inputs.",
        question=question_ids[0],
        questions=question_ids,
    )
    return tuple(sorted((*findings, hidden_finding), key=lambda finding: finding.is_note))


def _get_hidden_names(evaluation: Evaluation, hidden_checks: list[Check]) -> dict[str, list[str]]:
    """Return the names that the failed hidden checks read, by their question's id in the result."""
    names_by_check = {question.check.id: question.names for question in evaluation.last_checkpoints}
    names_by_question: defaultdict[str, list[str]] = defaultdict(list)
    score_fractions = evaluation.hidden_score_fractions or []
    for check_number, (check, score_fraction) in enumerate(zip(hidden_checks, score_fractions, strict=True), 1):
        if score_fraction < 1:
            question_id = check.options.part_of or get_hidden_question_id(check, check_number)
            names_by_question[question_id] += names_by_check.get(check.id, [])
    return names_by_question


def _drop_superseded_notes(findings: tuple[Finding, ...], skipped_causes: list[Finding]) -> tuple[Finding, ...]:
    """Drop each note that calls a line harmless if `skipped_causes` says that it may have cost points."""
    locations = {cause.location for cause in skipped_causes if cause.line}
    return tuple(
        finding
        for finding in findings
        if not finding.is_note
        or finding.id not in ("exception", "ignored-command")
        or finding.location not in locations
    )


def _fill_answer_from_summary(question: QuestionResult, answer: Answer) -> QuestionResult:
    """Use `answer.summary` as the answer of a `question` under manual review whose check returned no text."""
    if question.status == "review" and not question.answer:
        return replace(question, answer=answer.summary)
    return question


def _collect_numeric_answers(evaluation: Evaluation) -> dict[str, float]:
    numbers, answer_names = {}, evaluation.base_run.exercise.answer_names
    for scored in evaluation.scored_questions:
        for name in scored.names:
            value = scored.check_results[0].get_actual(name)
            if name in answer_names and is_number(value) and abs(value) < 1e300:
                numbers[name] = value
    return numbers


def _build_question_result(scored: ScoredQuestion, is_blocked: bool) -> QuestionResult:
    check = scored.check
    status: QuestionStatus
    if isinstance(scored.failure, ManualReviewRequired):
        status = "review"
        actual_text = replace_surrogates(_truncate_middle(scored.failure.answer.strip(), _MAX_ANSWER_LENGTH // 2))
        expected_text = ""
    else:
        status = "passed" if scored.has_passed else "blocked" if is_blocked else "failed"
        actual_text, expected_text = _format_actual_and_expected(scored)
    return QuestionResult(
        id=check.id,
        title=check.title,
        status=status,
        score=round(check.options.points * scored.score_fraction, 4),
        max_score=check.options.points,
        answer=actual_text,
        expected=expected_text,
        manual=check.options.manual,
    )


def _format_actual_and_expected(scored: ScoredQuestion) -> tuple[str, str]:
    """Return the student's and the solution's value as text. Both are empty unless the question reads one data value.

    The solution's value is also empty if the check does not compare with it, or if showing it would reveal the answer.
    """
    base_result = scored.check_results[0]
    names = [name for name in scored.names if name not in base_result.exercise.settings.provided_names]
    if len(names) != 1 or isinstance(expected := base_result.get_expected(names[0]), OpaqueObject):
        return "", ""
    (name,) = names
    actual = base_result.get_actual(name)
    if scored.has_passed:
        actual_text, expected_text = format_value(actual), format_value(expected)
    else:
        actual_text, expected_text = format_distinct_values(actual, expected)
    is_compared = any(compared_name == name for compared_name, _ in base_result.context.compared_values)
    if actual is UNSET:
        actual_text = ""
    elif scored.has_passed and not is_compared and type(actual) is float:
        actual_text = repr(actual)  # the check has its own condition, which a rounded value might not meet
    is_safe_to_show = scored.has_passed or not can_pass_by_hardcoding(scored, AccessPath(name, name))
    shows_expected = is_compared and is_safe_to_show and not isinstance(expected, str)
    return actual_text, expected_text if shows_expected else ""


def _build_listings(submission: Submission, base_output: RunOutput) -> tuple[Listing, ...]:
    """Return each code cell with its output, then each module. MAX_IMAGES is in total, and MAX_TABLES per cell."""
    outputs_by_cell: defaultdict[int, list[StatementOutput]] = defaultdict(list)
    for output in base_output.statement_outputs:
        outputs_by_cell[output.position.cell].append(output)
    remaining_image_count = MAX_IMAGES
    listings = []
    for cell_number, cell in enumerate(submission.cells, 1):
        cell_outputs = outputs_by_cell[cell_number]
        stdout = _truncate_middle("".join(output.stdout for output in cell_outputs))
        stderr = _truncate_middle("".join(output.stderr for output in cell_outputs))
        images = [image for output in cell_outputs for image in output.images if detect_image_type(image)]
        tables = [table for output in cell_outputs for table in output.tables if table.plain_text in stdout]
        listing = Listing(
            cell=cell_number,
            first_line=cell.first_line,
            source=cell.source,
            output=stdout,
            errors=stderr,
            images=tuple(images[:remaining_image_count]),
            tables=tuple(tables[:MAX_TABLES]),
        )
        listings.append(listing)
        remaining_image_count -= len(listing.images)
    return (*listings, *_build_module_listings(submission))


def _build_module_listings(submission: Submission) -> list[Listing]:
    pairs = zip(submission.modules, submission.module_sources, strict=True)
    return [
        Listing(cell=number, first_line=1, source=source, file=module.path)
        for number, (module, source) in enumerate(pairs, len(submission.cells) + 1)
    ]


def _truncate_middle(text: str, length_per_end: int = _MAX_LENGTH_PER_END) -> str:
    if len(text) <= 2 * length_per_end:
        return text
    return f"{text[:length_per_end]}\n[... left out ...]\n{text[-length_per_end:]}"
