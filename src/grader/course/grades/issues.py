"""Find the issues that need the instructor's attention, each with advice on resolving it.

Stored dismissals identify an issue by a digest of its message, so rewording a message reopens the issue.
"""

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.event_log import EXTRA_CREDIT_QUESTION, Event, EventKey
from grader.course.model.roster import StudentRecord
from grader.course.model.rubric import Mark
from grader.course.model.student_grade import WAIVE_PENALTY_LABEL, Issue, StudentGrade, make_warning
from grader.course.model.student_settings import SETTING_LABELS, is_setting_applicable, list_setting_keys
from grader.report.text import format_points
from grader.result import FindingId, Result

_EXECUTION_ERROR_MESSAGES: dict[str, str] = {
    FindingId.TIMEOUT: "Some code timed out.",
    FindingId.MEMORY: "Some code ran out of memory.",
}
_CONFIRM_ADVICE = "Confirm the mark or change it, on the marking page or in the new marks.csv."


def find_mark_issue(assignment: AssignmentState, record: StudentRecord, question: str) -> Issue | None:
    """Return the blocking issue that prevents the mark of `record` for `question` from applying, if any."""

    def make_issue(message: str, advice: str = "") -> Issue:
        return Issue(message, advice, blocks_upload=True, question=question)

    event_key = EventKey("mark", record.id, question)
    event, conflicts = assignment.event_log.get_current(event_key), assignment.event_log.get_conflicts(event_key)
    if conflicts:
        marks_text = "; ".join(
            f"{assignment.compute_mark(mark_event)} from {mark_event.author}" for mark_event in (event, *conflicts)
        )
        return make_issue(f"The marks for {question} conflict: {marks_text}.", "Say which is right.")
    if event.is_corrupt:
        return make_issue(f"The mark for {question} is damaged in results.db.", "Enter it again.")
    if event.is_blank:
        return None
    if event.items and assignment.event_log.get_current(EventKey("start", "", question)).is_corrupt:
        message = f"The starting point of {question} is damaged in results.db."
        return make_issue(message, "Choose it again on the marking page.")
    result = assignment.get_result(record)
    if not assignment.matches_current_answer(event.answer_version, record, question):
        if result and result.status == "error":
            return make_issue(f"The mark for {question} waits until this has been graded.")
        current_version = assignment.get_answer_version(record, question)
        if record.submission_digest and event.answer_version.submission_digest == current_version.submission_digest:
            return make_issue(f"A regrade has changed the score since {question} was set.", _CONFIRM_ADVICE)
        return make_issue(f"The work has changed since it was marked ({question}).", _CONFIRM_ADVICE)
    if (rubric := assignment.get_rubric(question)).has_excess(event):
        total, maximum = format_points(rubric.compute_mark(event).points), format_points(rubric.max_points)
        message = f"The rubric items for {question} come to {total}, which is over the maximum of {maximum}."
        return make_issue(message, _CONFIRM_ADVICE)
    sets_total = not assignment.questions[question].id and event.points is not None
    if sets_total and (shadowed_question := _find_question_marked_later(assignment, event)):
        return make_issue(f"The total would hide a later mark for {shadowed_question}.", "Confirm it or remove it.")
    return None


def _find_question_marked_later(assignment: AssignmentState, total_event: Event) -> str:
    """Return the name of a question that was given points after `total_event`, or ""."""
    for event_key in assignment.event_log.list_keys("mark", total_event.key.student_id):
        event = assignment.event_log.get_current(event_key)
        is_later = event.created_at and (not total_event.created_at or event.created_at > total_event.created_at)
        if (
            is_later
            and event_key.question != EXTRA_CREDIT_QUESTION
            and assignment.compute_mark(event).points is not None
        ):
            return event_key.question
    return ""


def find_setting_conflict(assignment: AssignmentState, record: StudentRecord, event_key: EventKey) -> Issue | None:
    """Return a blocking issue if the setting `event_key` has conflicting values for the current submission."""
    current_event = assignment.event_log.get_current(event_key)
    conflicts = assignment.event_log.get_conflicts(event_key)
    if not any(is_setting_applicable(conflict, record) for conflict in conflicts):
        return None
    values = "; ".join(
        f"{event.text or 'none'} from {event.author}" for event in (current_event, *conflicts) if event.event_id
    )
    message = f"The values for '{SETTING_LABELS[event_key.kind]}' conflict: {values}."
    return Issue(message, "Set it again, on the marking page or in the new marks.csv.", blocks_upload=True)


def list_setting_issues(assignment: AssignmentState, record: StudentRecord) -> list[Issue]:
    """Return the blocking issues for conflicting settings, and for a selected file that has no result."""
    event_keys = list_setting_keys(assignment.event_log, record.id)
    issues = [issue for event_key in event_keys if (issue := find_setting_conflict(assignment, record, event_key))]
    selected_file = assignment.get_setting("pick", record)
    if selected_file and selected_file not in record.result_keys:
        message = f"The chosen file, {selected_file}, has not been graded."
        issues.append(Issue(message, "Correct it in marks.csv, or run the batch again.", blocks_upload=True))
    return issues


def list_submission_issues(grade: StudentGrade, marks: dict[str, Mark]) -> list[Issue]:
    """Return the issues with the submission itself, except those that `marks` resolve.

    `marks` is by question id, and has already been applied to `grade`.
    """
    record, result = grade.record, grade.result
    issues = [make_warning(record.match_problem)] if record.match_problem else []
    has_total = marks.get("", Mark()).points is not None
    if record.has_failed_regrade and not has_total:
        issues.append(
            Issue("The regrade failed, so the earlier result is kept.", "Run the batch again.", blocks_upload=True)
        )
    if grade.status in ("missing", "unreadable", "error"):
        if grade.score is None:
            issues.append(_describe_ungraded_submission(grade))
        elif result and result.review_points:
            message = (
                f"{format_points(result.review_points)} points are still unmarked, and only a person can mark them."
            )
            issues.append(Issue(message, "Mark the other questions, or give a total.", blocks_upload=True))
    elif result and not has_total:
        issues += _describe_skipped_code(result, marks) + _describe_execution_errors(result, marks)
    return issues


def _describe_ungraded_submission(grade: StudentGrade) -> Issue:
    if grade.status == "missing" or not grade.result:
        return make_warning("Nothing was handed in.", "Ask them for it, or give a total.")
    message = grade.result.findings[0].message
    if grade.result.candidates:
        return make_warning(message, f"Choose on the marking page, or with --pick {grade.record.id}=FILE.")
    return make_warning(message, "Run the batch again." if grade.status == "error" else "")


def _describe_skipped_code(result: Result, marks: dict[str, Mark]) -> list[Issue]:
    """Return one blocking issue for skipped code, or none if `marks` has points for every affected question."""
    marked_ids = {question_id for question_id, mark in marks.items() if mark.points is not None}
    findings = [finding for finding in result.skipped_code_findings if not marked_ids >= set(finding.questions)]
    if not findings:
        return []
    affected_ids = dict.fromkeys(question_id for finding in findings for question_id in finding.questions)
    unscored_ids = tuple(question_id for question_id in affected_ids if question_id not in marked_ids)
    causes = " ".join(
        f"{finding.title} ({finding.location})." if finding.location else f"{finding.title}." for finding in findings
    )
    message = f"{causes} That may be why points were lost in {', '.join(unscored_ids)}, so the grade is held back."
    advice = "Release it on the marking page, give those points yourself, or install what is missing and run again."
    return [
        Issue(
            message, advice, blocks_upload=True, unscored_ids=unscored_ids, dismissal_label="Release the grade as it is"
        )
    ]


def _describe_execution_errors(result: Result, marks: dict[str, Mark]) -> list[Issue]:
    """Return warnings for timeouts, memory errors and missing dependencies that affect unmarked questions."""
    marked_ids = {question_id for question_id, mark in marks.items() if mark.points is not None}
    held_ids = {question_id for finding in result.skipped_code_findings for question_id in finding.questions}
    messages = []
    for finding in result.findings:
        if finding.is_note or (finding.questions and marked_ids >= set(finding.questions)):
            continue
        if finding.id in _EXECUTION_ERROR_MESSAGES:
            messages.append(_EXECUTION_ERROR_MESSAGES[finding.id])
        elif finding.is_missing_dependency and held_ids.isdisjoint(finding.questions):
            messages.append(f"{finding.title}.")
    return [make_warning(message, "Check that the score is fair.") for message in dict.fromkeys(messages)]


def describe_unknown_lateness(record: StudentRecord) -> Issue:
    """Return the blocking issue for a submission whose time is unknown. Dismissing it waives the late penalty."""
    if record.is_time_outdated:
        reason = "the gradebook export is older than the work"
        advice = "Pass a new export as --gradebook, or enter the time or waive the penalty on the marking page."
    else:
        reason = "the download does not say when it came"
        if record.submitted_at:
            reason = f"its time, {record.submitted_at!r}, cannot be read"
        advice = "Enter the time or waive the penalty, on the marking page."
    message = f"{'This is late' if record.is_late else 'This may be late'}, but {reason}, so it has no penalty."
    return Issue(message, advice, blocks_upload=True, dismissal_label=WAIVE_PENALTY_LABEL)


def list_class_notices(assignment: AssignmentState) -> list[str]:
    """Return the notices that concern no single student."""
    roster, notices = assignment.roster, []
    if (
        assignment.policy
        and not roster.lms.reports_lateness
        and not any(record.submitted_at for record in roster.records)
    ):
        advice = "" if roster.gradebook_export else " Moodle's worksheet does: pass it as --gradebook."
        notices.append(f"The download does not say when work came in, so the late policy penalises nobody.{advice}")
    notices += [
        f"The late policy has an extension for {student_id}, who is not in this run."
        for student_id in assignment.unknown_extension_ids
    ]
    return notices + [f"Not used: {path}: {roster.unused_files[path]}" for path in roster.unexpected_files]
