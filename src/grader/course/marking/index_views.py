"""Views for the index page, and for the actions and assets that all pages share."""

from flask import Blueprint, current_app, request
from werkzeug import Response

from grader.course.marking import request_context
from grader.course.marking.answer_groups import count_marked_answers, group_answers
from grader.course.marking.student_views import compute_student_grades
from grader.course.publishing.publish import publish_outputs
from grader.course.storage.database import open_store
from grader.report import html
from grader.report.text import to_single_line

blueprint = Blueprint("home", __name__)
_MAX_MARKER_NAME_LENGTH = 60
# The MIME type of each asset, and the files that are concatenated to form it.
_ASSETS = {
    "style.css": (
        "text/css",
        [
            html.TEMPLATE_DIRECTORY / "page.css",
            html.TEMPLATE_DIRECTORY / "report.css",
            request_context.TEMPLATE_DIRECTORY / "marking.css",
        ],
    ),
    "keys.js": ("text/javascript", [request_context.TEMPLATE_DIRECTORY / "keys.js"]),
}


@blueprint.get("/")
def show_index() -> bytes:
    state = request_context.get_state()
    question_progress = []
    for name, answers in state.answers_by_question.items():
        groups = group_answers(answers, state.assignment)
        marked_count, answer_count = count_marked_answers(groups)
        question_progress.append((state.assignment.questions[name], marked_count, answer_count, len(groups)))
    grades = compute_student_grades(state.assignment.roster.records)
    return request_context.render_page(
        "home.html",
        question_progress=question_progress,
        student_count=len(grades),
        attention_count=sum(bool(grade.open_issues) for grade in grades),
        final_count=sum(grade.is_final and not grade.is_withheld for grade in grades),
        is_published=state.store.get_metadata("published") == state.store.get_revision(),
        output_directory=state.store.directory,
        publish_messages=current_app.extensions.get("publish_messages", []),
    )


@blueprint.post("/sign-in")
def sign_in() -> Response:
    """Store the marker's name in a cookie. An empty name signs the marker out."""
    response = request_context.redirect_back()
    marker_name = to_single_line(request.form["marker"])[:_MAX_MARKER_NAME_LENGTH]
    request_context.set_cookie(response, "grader-marker", marker_name, is_persistent=True)
    return response


@blueprint.post("/names")
def toggle_names() -> Response:
    response = request_context.redirect_back()
    visibility = "hidden" if request_context.should_show_names() else "shown"
    request_context.set_cookie(response, "grader-names", visibility, is_persistent=False)
    return response


@blueprint.post("/publish")
def publish_grades() -> Response:
    """Write the output files on a separate database connection, so that other markers are not blocked."""
    with open_store(request_context.get_state().store.directory) as store:
        summary = publish_outputs(store, current_app.extensions["csv_options"])
    backup_notices = [f"Your own file was in the way, and is now {path}." for path in summary.backup_paths]
    current_app.extensions["publish_messages"] = [*filter(None, [summary.upload_description]), *backup_notices]
    return request_context.redirect_to(".show_index")


@blueprint.get("/revision")
def get_revision() -> str:
    return request_context.get_state().store.get_revision()


@blueprint.get("/<any('style.css', 'keys.js'):name>")
def serve_asset(name: str) -> Response:
    mime_type, paths = _ASSETS[name]
    return Response(b"\n".join(path.read_bytes() for path in paths), mimetype=mime_type)
