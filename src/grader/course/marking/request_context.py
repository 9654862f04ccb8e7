"""Helpers for the views: the shared state, the marker's cookies, redirects and page rendering."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import jinja2
from flask import abort, current_app, redirect, request, url_for
from werkzeug import Response

from grader.course.marking.state import MarkingState
from grader.course.model.roster import QuestionInfo, StudentRecord
from grader.course.model.rubric import START_LABELS
from grader.report import html

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600


def get_state() -> MarkingState:
    state: MarkingState = current_app.extensions["marking_state"]
    return state


def get_marker_name() -> str:
    return unquote(request.cookies.get("grader-marker", ""))


def should_show_names() -> bool:
    return request.cookies.get("grader-names") == "shown"


def set_cookie(response: Response, name: str, value: str, is_persistent: bool) -> None:
    max_age = _COOKIE_MAX_AGE_SECONDS if is_persistent else None
    response.set_cookie(name, quote(value), max_age, httponly=True, samesite="Lax")


def require_student(code: str) -> StudentRecord:
    return get_state().records_by_code.get(code) or abort(404, "That student is no longer in this run.")


def require_question(question: str) -> QuestionInfo:
    questions = get_state().assignment.questions
    return questions.get(question) or abort(404, f"Question {question!r} is no longer in this exercise.")


def redirect_to(endpoint: str, **arguments: Any) -> Response:
    return redirect(url_for(endpoint, **arguments), 303)


def redirect_back() -> Response:
    """Redirect to the form's `back` URL if it is inside this application, and otherwise to the index page."""
    index_url, return_url = url_for("home.show_index"), request.form.get("back", "")
    return redirect(return_url if return_url.startswith(index_url) and return_url.isprintable() else index_url, 303)


def render_page(template: str, **context: object) -> bytes:
    """Render `template` with `context`, which overrides the variables that every page receives."""
    state = get_state()
    undone_changes = []
    if undone_transaction_id := request.args.get("undone"):
        # create_app registers this function, because importing undo_views here would be a cycle.
        undone_changes = current_app.extensions["list_undone_changes"](undone_transaction_id)
    default_context = {
        "title": state.assignment.roster.report_options.title,
        "marker_name": get_marker_name(),
        "should_show_names": should_show_names(),
        "revision": state.store.get_revision(),
        "current_url": url_for(request.endpoint or "home.show_index", **request.view_args or {}),
        "student_codes": state.student_codes,
        "undone_changes": undone_changes,
        "start_labels": START_LABELS,
        "url_for": url_for,
    }
    return _get_jinja_environment().get_template(template).render(default_context | context).encode(errors="replace")


@cache
def _get_jinja_environment() -> jinja2.Environment:
    return html.create_jinja_environment([TEMPLATE_DIRECTORY, html.TEMPLATE_DIRECTORY])
