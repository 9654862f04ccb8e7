"""Serve the marking page on loopback."""

import logging
import secrets
import sqlite3
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import msgspec
from flask import Flask, Response, g, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marking import (
    access_control,
    index_views,
    question_views,
    request_context,
    rubric_views,
    student_views,
    undo_views,
)
from grader.course.marking.state import MarkingState
from grader.course.marks_csv.importer import MarksCsvOptions, import_marks
from grader.course.storage.database import open_store, require_store
from grader.errors import GraderError, UsageError
from grader.report.text import replace_control_characters

_MAX_REQUEST_BYTES = 8 * 2**20
# Endpoints that need no marker name. None is the endpoint of a URL that matches no route.
_ANONYMOUS_ENDPOINTS = ("home.sign_in", "home.serve_asset", "home.get_revision", None)


def serve_marking_page(
    output_directory: Path, port: int, csv_options: MarksCsvOptions, should_open_browser: bool
) -> None:
    """Import any edits to the marks CSV, print the private URL, and serve `output_directory` until Ctrl-C."""
    require_store(output_directory)
    with open_store(output_directory, is_durable=True) as store:
        import_marks(store, AssignmentState.from_store(store), csv_options)
        state, access_token = MarkingState(store), secrets.token_urlsafe(24)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            server = create_server(
                create_app(state, access_token, csv_options),
                host="127.0.0.1",
                port=port,
                threads=8,
                max_request_body_size=_MAX_REQUEST_BYTES,
            )
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used ({error.strerror}). Choose another --port.") from error
        url = f"http://127.0.0.1:{server.effective_port}/{access_token}/"  # type: ignore[union-attr]
        print(f"{url}\nWhoever has this link and can reach this machine's loopback can mark. Ctrl-C stops.", flush=True)
        if should_open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run()
        if store.get_metadata("published") != store.get_revision():
            advice = f"Press Publish, or run the batch into {output_directory} again."
            print(replace_control_characters(f"All is saved, but not published yet. {advice}"))


def create_app(state: MarkingState, access_token: str, csv_options: MarksCsvOptions) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_FORM_MEMORY_SIZE"] = _MAX_REQUEST_BYTES
    app.extensions.update(
        marking_state=state, csv_options=csv_options, list_undone_changes=undo_views.list_undone_changes
    )
    for blueprint in (
        index_views.blueprint,
        question_views.blueprint,
        rubric_views.blueprint,
        student_views.blueprint,
        undo_views.blueprint,
    ):
        app.register_blueprint(blueprint, url_prefix=f"/{access_token}")

    @app.before_request
    def begin_request() -> bytes | None:
        access_control.authorize_request(access_token)
        # Publishing is slow and opens its own connection, so it runs without the lock.
        if request.endpoint != "home.publish_grades":
            g.holds_state_lock = state.lock.acquire()
            state.refresh_assignment()
        if not request_context.get_marker_name() and request.endpoint not in _ANONYMOUS_ENDPOINTS:
            if request.method == "POST":
                raise UsageError("Reload the page, and give your name first.")
            return request_context.render_page("sign_in.html")
        return None

    @app.teardown_request
    def release_lock(_: object) -> None:
        if g.pop("holds_state_lock", False):
            state.lock.release()

    app.after_request(access_control.add_security_headers)
    for error_type in (HTTPException, GraderError, msgspec.DecodeError, sqlite3.Error, OSError):
        app.register_error_handler(error_type, _make_error_response)
    return app


def _make_error_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message, status = error.description, error.code
    elif isinstance(error, sqlite3.Error | OSError):
        message, status = f"That could not be saved: {error}.", 503
    else:
        message, status = str(error), 400
    return Response(message, status, mimetype="text/plain")
