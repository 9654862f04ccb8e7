"""Write the notes that tell a student how their submission was interpreted. A note costs no points."""

import re
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from grader.checks.proxy.failures import ManualReviewRequired
from grader.evaluation.results import Evaluation
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.submission_selection import find_data_file_copies
from grader.feedback import assignment_history
from grader.feedback.source_index import SourceIndex
from grader.result import Finding, FindingId
from grader.runtime.protocol import END, SourceLine, VariableChange
from grader.values.formatting import format_value

# A key, a note and its location. Notes with equal keys are reported once.
_Note = tuple[Hashable, Finding, SourceLine | None]


def build_notes(evaluation: Evaluation, source_index: SourceIndex, blank_ids: set[str]) -> list[Finding]:
    """Return the notes on each question, then those on the whole run. `blank_ids` are the blank manual answers."""
    notes_by_key: dict[Hashable, Finding] = {}
    for scored in evaluation.scored_questions:
        for key, note, location in _iter_question_notes(scored, source_index, blank_ids):
            recorded_note = notes_by_key.get(key) or source_index.attach_location(note, location)
            question_ids = (*recorded_note.questions, scored.check.id)
            notes_by_key[key] = replace(recorded_note, question=question_ids[0], questions=question_ids)
    for question_id, names in evaluation.follow_through_names.items():
        notes_by_key["follow-through", question_id] = _build_follow_through_note(question_id, names)
    for key, note, location in _iter_run_notes(evaluation, source_index):
        notes_by_key.setdefault(key, source_index.attach_location(note, location))
    return [replace(note, is_note=True) for note in notes_by_key.values()]


def _iter_question_notes(scored: ScoredQuestion, source_index: SourceIndex, blank_ids: set[str]) -> Iterator[_Note]:
    question_id, failure = scored.check.id, scored.failure
    rules = (result.partial_credit_rule for result in scored.check_results)
    if rule := next((rule for rule in rules if rule and rule.score_fraction == 1), None):
        explanation = " ".join(rule.why.split())
        note = Finding(id=rule.id, title=rule.title, message=explanation, next_step=rule.next_step)
        yield rule.why, note, assignment_history.locate_answer(scored, source_index)
    if isinstance(failure, ManualReviewRequired):
        if review_note := _build_review_note(question_id, failure, question_id in blank_ids):
            yield ("review", question_id), review_note, None
    elif len(scored.names) == 1 and (alias_note := _build_alias_note(scored)):
        yield ("other-name", question_id), alias_note, assignment_history.locate_answer(scored, source_index)
    if scored.check_result.checkpoint != END and not scored.question.requires_checkpoint:
        change = assignment_history.find_later_assignment(scored)
        location = change.line if change else None
        yield location or question_id, _build_later_assignment_note(scored, change), location
    elif not scored.has_passed:
        change = assignment_history.find_early_overwrite(scored)
        if change and not assignment_history.is_self_referential(change, source_index):
            yield change.line, _build_early_overwrite_note(change), change.line


def _iter_run_notes(evaluation: Evaluation, source_index: SourceIndex) -> Iterator[_Note]:
    output, exercise = evaluation.base_run.output, evaluation.base_run.exercise
    for redirection in output.redirected_paths:
        if _is_provided_path(redirection.path, exercise.starter_text):
            continue
        if redirection.data_file in exercise.datasets[0].files:
            note = _build_redirected_path_note(redirection.path, redirection.data_file)
            yield redirection.data_file, note, redirection.line
        else:
            yield "skipped-chdir", _build_skipped_chdir_note(redirection.path), redirection.line
    for helper_path, name in find_data_file_copies(exercise, source_index.submission).items():
        if location := source_index.find_line_containing(helper_path.rpartition("/")[2]):
            yield name, _build_redirected_path_note(helper_path, name), location
    if output.ignored_command_lines:
        message = "They do nothing during grading. The exercise's libraries are there already."
        note = Finding(id="ignored-command", title="Install and shell commands were skipped", message=message)
        yield "ignored", note, output.ignored_command_lines[0]


def _is_provided_path(path: str, starter_text: str) -> bool:
    """Return whether `path` is under a directory such as `../data` that an imported starter itself names."""
    prefix_match = re.match(r"(\.\./)+[^/]+", path)
    return prefix_match is not None and prefix_match[0] in starter_text


def _build_follow_through_note(question_id: str, names: list[str]) -> Finding:
    formatted_names = ", ".join(f"`{name}`" for name in names[:5])
    return Finding(
        id="follow-through",
        title=f"{question_id} keeps its points after an earlier slip",
        message=f"It was judged again from the right {formatted_names}, so that one slip does not cost you twice.",
        question=question_id,
        questions=(question_id,),
    )


def _build_redirected_path_note(path: str, data_file_name: str) -> Finding:
    return Finding(
        id="other-path",
        title=f"The exercise's own {data_file_name} was read",
        message=f"`{path}` was taken to mean the exercise's `{data_file_name}`.",
        next_step=f'Write just "{data_file_name}", and your code will run on any computer.',
    )


def _build_skipped_chdir_note(path: str) -> Finding:
    message = f"There is no folder `{path}` here, so your code stayed where the exercise's files are."
    return Finding(id="other-path", title="A change of folder was skipped", message=message)


def _build_review_note(question_id: str, review: ManualReviewRequired, is_blank: bool) -> Finding | None:
    if is_blank:
        message = "A person marks this question, and there is nothing for them to read yet."
        return Finding(id=FindingId.BLANK_ANSWER, title=f"Your answer to {question_id} is blank", message=message)
    if not review.advice:
        return None
    message = "The grader cannot be sure what you mean here, so your instructor will read it. It has no points yet."
    title = f"A person will mark {question_id}"
    return Finding(id=FindingId.REVIEW, title=title, message=message, next_step=review.advice)


def _build_alias_note(scored: ScoredQuestion) -> Finding | None:
    """Return a note if the graded value came from somewhere other than the top-level variable that was asked for."""
    (name,) = scored.names
    base_result = scored.check_results[0]
    inferred = base_result.inferred_answers.get(name)
    variable_name = inferred.variable if inferred else base_result.output.variable_by_answer.get(name, name)
    if inferred and inferred.printed_at:
        message = f"No variable `{name}` holds it, so the number that you printed for it was graded."
    elif not inferred and name in base_result.output.function_local_answers:
        message = f"There is no `{name}` at the top level, so the `{variable_name}` inside your function was graded."
    elif variable_name and variable_name != name:
        message = f"There is no value in `{name}`, so `{variable_name}` was graded in its place."
    else:
        return None
    return Finding(id="other-name", title=f"{name} was found under another name", message=message)


def _build_later_assignment_note(scored: ScoredQuestion, change: VariableChange | None) -> Finding:
    if change:
        description = f"This line uses the name `{change.name}` again."
    else:
        description = f"Later code changes `{scored.names[0]}`."
    message = f"{description} Your answer was marked as it stood before that."
    return Finding(id="overwritten", title="An answer is replaced later", message=message)


def _build_early_overwrite_note(change: VariableChange) -> Finding:
    new_value_text = "`...` or None" if change.is_unset else "something else"
    if change.number is not None:
        new_value_text = format_value(change.number)
    return Finding(
        id="overwritten",
        title="An answer is replaced before it is marked",
        message=f"This line replaces your `{change.name}` with {new_value_text}.",
        next_step="Delete this line, or store its result under another name.",
    )
