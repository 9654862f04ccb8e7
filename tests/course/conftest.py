"""Fixtures that run `grader mark` and open its page."""

from contextlib import ExitStack

import pytest
from support.marking import MarkingServerProcess, press_keys


@pytest.fixture
def server(course):
    server = MarkingServerProcess(course)
    yield server
    server.kill()


@pytest.fixture
def open_marking_page(browser, server):
    """Yield a function that opens the marking page in a new browser context and signs in.

    Fail the test on any script error, dialog, or request to another host.
    """
    problems = []
    with ExitStack() as stack:

        def open_marking_page(marker_name, **options):
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("dialog", lambda dialog: problems.append(dialog.message))
            page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request.url))
            page.goto(server.url)
            page.get_by_label("Your name").fill(marker_name)
            press_keys(page, "Enter")
            return page

        yield open_marking_page
    assert problems == []
