"""Views that list students and their issues, and show one student's submission, scores and history."""

from dataclasses import dataclass

from flask import Blueprint, abort, request
from msgspec.structs import replace
from werkzeug import Response

from grader.course.grades.assignment_state import AssignmentState
from grader.course.grades.calculation import compute_final_grade
from grader.course.grades.issues import list_class_notices
from grader.course.grades.late_waivers import make_waivers
from grader.course.marking import form_handlers, request_context
from grader.course.marking.descriptions import describe_event_key, describe_event_value
from grader.course.model.event_log import AnswerVersion, Event, EventKey, EventKind
from grader.course.model.late_policy import LatePolicy
from grader.course.model.lateness import parse_time
from grader.course.model.roster import NO_SELECTED_FILE, QuestionInfo, StudentRecord
from grader.course.model.rubric import Mark
from grader.course.model.student_grade import StudentGrade
from grader.course.model.student_settings import normalize_setting_value
from grader.course.publishing.upload import select_grades_to_upload
from grader.errors import UsageError
from grader.report import code_listing
from grader.result import QuestionResult, Result

blueprint = Blueprint("students", __name__)
# The event kind for each setting name in a URL.
_SETTING_KINDS: dict[str, EventKind] = {
    "pick": "pick",
    "extension": "extension",
    "handed in": "handed in",
    "dismiss": "dismissed",
}


@dataclass(frozen=True)
class _ScoreRow:
    """One question's row on a student's page."""

    question_info: QuestionInfo
    # The automatic result, if the question has one.
    question_result: QuestionResult | None
    # The current event, and the mark computed from it.
    event: Event
    mark: Mark
    # True if `event` was saved for an earlier version of the answer.
    is_stale: bool
    conflicting_marks: list[tuple[Event, Mark]]
    has_issue: bool
    has_excess: bool
    latest_event_id: str
    answer_version: AnswerVersion

    @property
    def form_event(self) -> Event:
        """Return the event that fills the form's fields, which is blank if `event` is stale."""
        return Event(key=self.event.key) if self.is_stale else self.event


def compute_student_grades(records: list[StudentRecord]) -> list[StudentGrade]:
    """Return the grades of `records`, including the issues that `select_grades_to_upload` adds."""
    state = request_context.get_state()
    grades = [compute_final_grade(state.assignment, record) for record in records]
    select_grades_to_upload(grades, state.assignment, state.store.load_exported_grades())
    return grades


@blueprint.get("/students")
def list_students() -> bytes:
    records = request_context.get_state().assignment.roster.records
    return request_context.render_page("students.html", grades=compute_student_grades(records))


@blueprint.get("/attention")
def list_issues() -> bytes:
    assignment = request_context.get_state().assignment
    grades = sorted(
        (grade for grade in compute_student_grades(assignment.roster.records) if grade.open_issues),
        key=lambda grade: not grade.is_held,
    )
    return request_context.render_page(
        "attention.html",
        grades=grades,
        unknown_lateness_count=sum(grade.has_unknown_lateness for grade in grades),
        notices=list_class_notices(assignment),
    )


@blueprint.post("/waive-late")
def waive_unknown_lateness() -> Response:
    state = request_context.get_state()
    with state.record_events(request_context.get_marker_name()) as events:
        events += make_waivers(state.assignment, request_context.get_marker_name())
    return request_context.redirect_back()


@blueprint.get("/student/<code>", defaults={"named": ""})
@blueprint.get("/student/<code>/<any(named):named>")
def show_student(code: str, named: str) -> bytes:
    """Render one student's page. A link from a list of names sets `named`, which shows this student's name."""
    state, record = request_context.get_state(), request_context.require_student(code)
    assignment = state.assignment
    (grade,) = compute_student_grades([record])
    result = assignment.get_result(record)
    blocks = []
    if result:
        blocks = code_listing.build_listing_blocks(state.store.load_full_result(result, grade.result_key))
    student_events = [event for event in assignment.event_log.events if event.key.student_id == record.id]
    return request_context.render_page(
        "student.html",
        code=code,
        should_show_names=bool(named) or request_context.should_show_names(),
        grade=grade,
        rows=_build_score_rows(assignment, grade, result),
        findings=result.findings if result else (),
        blocks=blocks,
        has_original_files=bool(state.store.load_original_zip(grade.result_key)),
        results_by_file={
            name: assignment.results.get(key) for name, key in record.result_keys.items() if name != NO_SELECTED_FILE
        },
        selected_file=assignment.get_setting("pick", record),
        policy=assignment.policy,
        extension=_format_local_time(assignment.get_setting("extension", record), assignment.policy),
        submitted_at=_format_local_time(assignment.get_setting("handed in", record), assignment.policy),
        history=[
            (event, describe_event_key(event.key), describe_event_value(assignment, event))
            for event in reversed(student_events)
        ],
    )


def _build_score_rows(assignment: AssignmentState, grade: StudentGrade, result: Result | None) -> list[_ScoreRow]:
    """Return a row for each question. `result` is the automatic result, without the marks in `grade`."""
    record, event_log = grade.record, assignment.event_log
    question_results = {question.id: question for question in result.questions} if result else {}
    rows = []
    for name, question_info in assignment.questions.items():
        event_key = EventKey("mark", record.id, name)
        event, conflicts = event_log.get_current(event_key), event_log.get_conflicts(event_key)
        is_stale = not event.is_blank and not assignment.matches_current_answer(event.answer_version, record, name)
        row = _ScoreRow(
            question_info=question_info,
            question_result=question_results.get(question_info.id),
            event=event,
            mark=assignment.compute_mark(event),
            is_stale=is_stale,
            conflicting_marks=[(conflict, assignment.compute_mark(conflict)) for conflict in conflicts],
            has_issue=any(issue.question == name for issue in grade.issues),
            has_excess=not (conflicts or is_stale) and assignment.get_rubric(name).has_excess(event),
            latest_event_id=event_log.get_latest_id(event_key),
            answer_version=assignment.get_answer_version(record, name),
        )
        rows.append(row)
    return rows


def _format_local_time(text: str, policy: LatePolicy | None) -> str:
    """Format `text` for a datetime-local field, which shows nothing for a time that has a zone."""
    time = parse_time(text)
    if not (time and policy and time.tzinfo):
        return text
    return normalize_setting_value("extension", time.astimezone(policy.zone).replace(tzinfo=None).isoformat())


@blueprint.get("/student/<code>/files.zip")
def download_original_files(code: str) -> Response:
    state = request_context.get_state()
    result_key = state.assignment.get_result_key(request_context.require_student(code))
    content = state.store.load_original_zip(result_key) or abort(404)
    return Response(content, mimetype="application/zip", headers={"Content-Disposition": "attachment"})


@blueprint.post("/student/<code>/mark/<question>")
def override_mark(code: str, question: str) -> Response:
    """Apply the form's action to the mark of student `code` for `question`."""
    state, form = request_context.get_state(), request.form
    question_info = request_context.require_question(question)
    event_key = EventKey("mark", request_context.require_student(code).id, question)
    action, _, argument = form["do"].partition(" ")
    with state.record_events(request_context.get_marker_name()) as events:
        event_log = state.assignment.event_log
        if action == "adopt":
            new_event = form_handlers.require_event(event_log.get_events(event_key), argument)
        elif action == "accept":
            previous_event = form_handlers.get_event_as_of(event_log, event_key, form["stamp"])
            new_event = replace(previous_event, accepted_points=form_handlers.parse_accepted_points(argument))
        elif action == "clear":
            new_event = Event(key=event_key)
        else:
            previous_event = form_handlers.get_event_as_of(event_log, event_key, form["stamp"])
            previous_event = Event(key=event_key) if "afresh" in form else previous_event
            rubric = state.assignment.get_rubric(question)
            new_event = form_handlers.apply_form_fields(previous_event, form, rubric, question_info)
            if new_event.content == previous_event.content:
                return request_context.redirect_back()
        version = AnswerVersion(form["work"], form["answer"])
        events.append(form_handlers.build_mark_event(event_log, new_event, event_key, form["stamp"], version))
    return request_context.redirect_back()


@blueprint.post("/student/<code>/set/<setting_name>")
def save_setting(code: str, setting_name: str) -> Response:
    state, record = request_context.get_state(), request_context.require_student(code)
    kind = _SETTING_KINDS.get(setting_name) or abort(404)
    value = request.form["value"].strip()
    if kind == "pick" and value not in record.result_keys:
        raise UsageError(f"The file {value!r} is no longer in this submission. Reload the page.")
    with state.record_events(request_context.get_marker_name()) as events:
        event_key = EventKey(kind, record.id, name=request.form.get("name", "")[:20])
        event = Event(
            key=event_key,
            text=normalize_setting_value(kind, value[:1000]),
            answer_version=AnswerVersion(request.form["work"]),
        )
        event_log = state.assignment.event_log
        current_event = event_log.get_current(event_key)
        # Leaving a field and pressing its button both post the form. Skip the repeat, so that one undo reverts both.
        is_changed = (event.text, event.answer_version) != (current_event.text, current_event.answer_version)
        if is_changed or event_log.get_conflicts(event_key):
            events.append(event)
    return request_context.redirect_back()
