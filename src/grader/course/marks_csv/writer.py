"""Render marks.csv."""

from grader.course.grades.assignment_state import AssignmentState
from grader.course.grades.issues import find_mark_issue, find_setting_conflict
from grader.course.marks_csv.reader import MARKS_CSV_COLUMNS
from grader.course.marks_csv.row_version import compute_row_signature, format_flag_reference, format_version_cell
from grader.course.model.event_log import AnswerVersion, EventKey
from grader.course.model.rubric import Mark
from grader.course.model.student_settings import get_row_label, is_setting_applicable, list_setting_keys
from grader.feedback.answer_extraction import normalize_answer_text
from grader.lms.csv_io import encode_excel_csv
from grader.report.text import format_points


def render_marks_csv(assignment: AssignmentState) -> bytes:
    """Return marks.csv, sorted by question and then by answer so that markers can fill down. Settings come last."""
    answers, event_log = _collect_answer_summaries(assignment), assignment.event_log
    setting_keys = _list_applicable_settings(assignment)
    current_events = map(event_log.get_current, (*answers, *setting_keys))
    extra_columns = list(dict.fromkeys(name for event in current_events for name in event.notes))
    question_indexes = {name: index for index, name in enumerate(assignment.questions)}

    def get_sort_key(event_key: EventKey) -> tuple[int, str, str, str]:
        return (
            question_indexes.get(event_key.question, -1),
            event_key.question,
            normalize_answer_text(answers[event_key]),
            event_key.student_id,
        )

    rows = [MARKS_CSV_COLUMNS + extra_columns]
    for event_key in (*sorted(answers, key=get_sort_key), *setting_keys):
        cells = (
            _build_mark_row(assignment, event_key, answers[event_key])
            if event_key in answers
            else _build_setting_row(assignment, event_key)
        )
        notes = event_log.get_current(event_key).notes
        rows.append([*cells, *(notes.get(name, "") for name in extra_columns)])
    return encode_excel_csv(rows)


def _list_applicable_settings(assignment: AssignmentState) -> list[EventKey]:
    """Return the keys of all settings except those for an earlier submission. A removed one is included."""
    event_log, event_keys = assignment.event_log, []
    for student_id in sorted(event_log.student_ids):
        record = assignment.records.get(student_id)
        for event_key in list_setting_keys(event_log, student_id):
            events = event_log.get_current(event_key), *event_log.get_conflicts(event_key)
            # A blank event counts, because the one that undo restores has no `answer_version`.
            if not record or any(event.is_blank or is_setting_applicable(event, record) for event in events):
                event_keys.append(event_key)
    return sorted(event_keys, key=get_row_label)


def _build_setting_row(assignment: AssignmentState, event_key: EventKey) -> list[str]:
    event, event_id = assignment.event_log.get_current(event_key), assignment.event_log.get_latest_id(event_key)
    record, label = assignment.records.get(event_key.student_id), get_row_label(event_key)
    submission_digest = record.submission_digest if record else event.answer_version.submission_digest
    displayed_version = AnswerVersion(submission_digest, "0")
    conflict = find_setting_conflict(assignment, record, event_key) if record else None
    flag_reference = format_flag_reference(event_id, displayed_version)
    advice = f"Give a new value, or clear the version cell to keep this one. {flag_reference}"
    row_signature = compute_row_signature(label, Mark(None, event.text), event.notes)
    cells = {
        "student_id": event_key.student_id,
        "name": record.name if record else "",
        "question": label,
        "comment": event.text,
        "flag": f"{conflict.message} {advice}" if conflict else "",
        "version": format_version_cell(
            event_key.student_id, event_id, row_signature, displayed_version, is_held=bool(conflict)
        ),
    }
    return [cells.get(column, "") for column in MARKS_CSV_COLUMNS]


def _collect_answer_summaries(assignment: AssignmentState) -> dict[EventKey, str]:
    """Return the `answer` cell of each question that needs manual review or has ever had a mark.

    A removed mark keeps a blank row, so that importing the file into another store removes it there too.
    """
    event_log, answers = assignment.event_log, {}
    for student_id in event_log.student_ids:
        for event_key in event_log.list_keys("mark", student_id):
            event = event_log.get_current(event_key)
            is_in_run = student_id in assignment.records and event_key.question in assignment.questions
            if is_in_run or not event.is_blank or event.notes or event.is_corrupt or event_log.get_conflicts(event_key):
                answers[event_key] = ""
    names_by_id = {question_info.id: question_info.name for question_info in assignment.roster.questions}
    for record in assignment.roster.records:
        result = assignment.get_result(record)
        for question in result.questions if result else ():
            event_key = EventKey("mark", record.id, names_by_id.get(question.id, question.id))
            if question.status == "review" or event_key in answers:
                answer = result.answers.get(question.id) if result else None
                answers[event_key] = " ".join(((answer and answer.summary) or question.answer).split())
    return answers


def _build_mark_row(assignment: AssignmentState, event_key: EventKey, answer: str) -> list[str]:
    _, student_id, question, _ = event_key
    event, event_id = assignment.event_log.get_current(event_key), assignment.event_log.get_latest_id(event_key)
    record = assignment.records.get(student_id)
    question_info = assignment.questions.get(question)
    mark = assignment.compute_mark(event)
    if record and question_info:
        displayed_version = assignment.get_answer_version(record, question)
        issue = find_mark_issue(assignment, record, question)
        flag_reference = format_flag_reference(event_id, displayed_version)
        advice = f"Give a new mark, or clear the version cell to keep this one and its comment. {flag_reference}"
        flag = f"{issue.message} {advice}" if issue else ""
        is_held = bool(issue)
    else:
        displayed_version = event.answer_version
        flag = "Not in this run. The mark is kept."
        is_held = bool(assignment.event_log.get_conflicts(event_key))
    row_signature = compute_row_signature(question, mark, event.notes)
    return [
        student_id,
        record.name if record else "",
        question,
        answer,
        format_points(question_info.points) if question_info else "",
        "" if mark.points is None else f"{mark.points:.15g}",
        mark.comment,
        flag,
        format_version_cell(student_id, event_id, row_signature, displayed_version, is_held),
    ]
