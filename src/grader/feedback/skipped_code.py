"""Link lost points to code that the grading environment did not run. Such a finding withholds an official grade."""

from collections.abc import Mapping

from grader.checks.proxy.failures import CallFailure, CustomFailure, MissingAnswer
from grader.evaluation.results import Evaluation
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.cell_matching import CellMatcher
from grader.feedback.source_index import SourceIndex
from grader.result import PENDING_REVIEW_MESSAGE, Finding, FindingId, QuestionResult
from grader.runtime.protocol import SkippedCode, SourceLine

_MAX_FINDINGS = 5
# The title, message and next step for each SkipReason. `{}` stands for `SkippedCode.subject`.
_MESSAGES_BY_REASON = {
    "library": (
        "Code that needs {} was not run",
        "`{}` is not available where this was graded, so the lines that need it did not work.",
        "Answer without it if you can. If it is a file of yours, hand that in too.",
    ),
    "magic": (
        "Code under {} was not run",
        "`{}` does not work where this was graded, so its code was skipped.",
        "Put that code in an ordinary Python cell. If it runs a file of yours, hand that in too.",
    ),
    "command": (
        "A shell command was not run",
        "Shell commands such as `{}` do nothing during grading.",
        "Do that step in Python, and load data as the starter does.",
    ),
    "written-file": (
        "Code that is saved to {} was not run",
        "This cell only saves its code to `{}`, so the variables in it were not set.",
        "Remove the `%%writefile` line, or import what you need from that file.",
    ),
}


def find_skipped_causes(
    evaluation: Evaluation,
    questions: list[QuestionResult],
    hidden_names: Mapping[str, list[str]],
    source_index: SourceIndex,
) -> list[Finding]:
    """Return a finding for each piece of skipped code on which a question that lost points may depend.

    `hidden_names` gives, by question id, the names that its hidden checks read.
    """
    scored_by_id = {scored.check.id: scored for scored in evaluation.scored_questions}
    causes: dict[tuple[str, str], tuple[SkippedCode, list[str]]] = {}
    for question in questions:
        if question.status not in ("failed", "blocked"):
            continue
        scored = scored_by_id.get(question.id)
        outputs = [evaluation.base_run.output, *([scored.check_result.output] if scored else [])]
        names = [*(scored.names if scored else ()), *hidden_names.get(question.id, ())]
        accepted_names = _get_accepted_names(names, evaluation)
        candidates = [
            candidate
            for output in outputs
            for candidate in output.skipped_code
            if _can_affect_question(candidate, accepted_names, scored, evaluation)
        ]
        if candidates:
            # Ignore test cells: the judge runs those itself, with helpers that the student's copy cannot import.
            test_cells = CellMatcher(evaluation.base_run.exercise, source_index.submission).test_cell_numbers
            candidates = [candidate for candidate in candidates if candidate.line.cell not in test_cells]
        for skipped in candidates or _find_failed_import(scored):
            _, question_ids = causes.setdefault((skipped.reason, skipped.subject), (skipped, []))
            question_ids.append(question.id)
    findings = [
        _describe_cause(skipped, tuple(dict.fromkeys(question_ids)), source_index)
        for skipped, question_ids in causes.values()
    ]
    return findings[:_MAX_FINDINGS]


def _get_accepted_names(names: list[str], evaluation: Evaluation) -> set[str]:
    """Return in lower case every variable name under which one of `names` is accepted."""
    settings, inferred_answers = evaluation.base_run.exercise.settings, evaluation.base_run.inferred_answers
    accepted_names = [alias for name in names for alias in (name, *settings.get_answer_rules(name).aliases)]
    accepted_names += [inferred_answers[name].variable for name in names if name in inferred_answers]
    return {alias.lower() for alias in accepted_names if alias}


def _can_affect_question(
    skipped: SkippedCode, accepted_names: set[str], scored: ScoredQuestion | None, evaluation: Evaluation
) -> bool:
    """Return whether `skipped` may be why a question that reads `accepted_names` lost points.

    `scored` is None for a hidden question.
    """
    if not accepted_names.isdisjoint(name.lower() for name in skipped.names):
        return True
    may_read_affected_name = not accepted_names and bool(skipped.names)  # the check's variables are unknown
    if not scored or scored.has_passed:  # only a hidden check failed, and its failure is not kept
        return skipped.defines_unknown_names or may_read_affected_name
    failure = scored.failure
    if isinstance(failure, MissingAnswer):
        return skipped.defines_unknown_names or _may_print_answer(skipped, failure.name, evaluation)
    if isinstance(failure, CallFailure):
        if failure.raised.type_name == "NameError" and skipped.defines_unknown_names:
            return True
        if failure.raised.type_name == "FileNotFoundError" and skipped.creates_files:
            return True
    if isinstance(failure, CustomFailure):
        is_about_output = failure.is_about_output or scored.check_result.context.is_output_read
        if is_about_output and skipped.printed_words:
            return True
    return may_read_affected_name


def _may_print_answer(skipped: SkippedCode, name: str, evaluation: Evaluation) -> bool:
    """Return whether the answer `name` is accepted in printed form, and `skipped` affects a print that mentions it."""
    settings = evaluation.base_run.exercise.settings
    answer_rules = settings.get_answer_rules(name)
    is_printable = answer_rules.printed
    if is_printable is None:
        is_printable = settings.printed_answers and not answer_rules.choices
    labels = {label.lower() for label in (name, *answer_rules.aliases, *answer_rules.choices)}
    return is_printable and not labels.isdisjoint(word.lower() for word in skipped.printed_words)


def _find_failed_import(scored: ScoredQuestion | None) -> list[SkippedCode]:
    """Return the failed import, if any, that was first reached when the check called the student's code."""
    failure = scored.failure if scored else None
    if not isinstance(failure, CallFailure) or failure.raised.type_name != "ModuleNotFoundError":
        return []
    frames = failure.raised.frames
    location = SourceLine(frames[-1].cell, frames[-1].line) if frames else SourceLine(0, 0)
    module_name = failure.raised.message.removeprefix("No module named ").strip("'")[:100]
    return [SkippedCode(location, "library", module_name)]


def _describe_cause(skipped: SkippedCode, question_ids: tuple[str, ...], source_index: SourceIndex) -> Finding:
    title, message, next_step = (text.format(skipped.subject) for text in _MESSAGES_BY_REASON[skipped.reason])
    message += f" That may be why points were lost. {PENDING_REVIEW_MESSAGE}"
    finding = Finding(
        id=FindingId.NOT_RUN,
        title=title,
        message=message,
        next_step=next_step,
        question=question_ids[0],
        questions=question_ids,
        is_note=True,
    )
    return source_index.attach_location(finding, skipped.line)
