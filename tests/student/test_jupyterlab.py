"""`grader.check()` in a real JupyterLab."""

import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support import linux_only, run_cli, wait_until

pytestmark = linux_only
TIMEOUT_MS = 60_000


@pytest.fixture
def lab_page(lab_course, browser):
    """Yield a JupyterLab page with the starter open, and an unmodified copy of it in the same directory."""
    run_cli("start", "exercises/quiz", "student", cwd=lab_course)
    (lab_course / "student/copy.ipynb").write_bytes((lab_course / "student/quiz.ipynb").read_bytes())
    directory_variables = {f"JUPYTER_{name}_DIR": str(lab_course / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"]
    options += ["--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "jupyterlab", *options, "--LabApp.extension_manager=readonly"]
    with (
        subprocess.Popen(command, cwd=lab_course / "student", env=os.environ | directory_variables) as server,
        browser.new_context() as context,
    ):
        try:
            (path,) = wait_until(
                lambda: [file for file in lab_course.glob("RUNTIME/jpserver-*.json") if file.stat().st_size]
            )
            server_info = json.loads(path.read_text())
            page = context.new_page()
            page.set_viewport_size({"width": 1200, "height": 1600})
            page.goto(f"{server_info['url']}lab/tree/quiz.ipynb?token={server_info['token']}", timeout=TIMEOUT_MS)
            expect(page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")).to_be_visible(timeout=TIMEOUT_MS)
            page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
            yield page
        finally:
            server.terminate()


def run_cell(page, has_text, source=None):
    page.locator(".jp-CodeCell .cm-content", has_text=has_text).first.click()
    if source:
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(source)
    execute_command(page, "notebook:run-cell")


def execute_command(page, name):
    page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)


def assert_check_output(page, expected_text, source=None):
    run_cell(page, "grader.check(", source)
    expect(page.locator(".jp-OutputArea").last).to_contain_text(expected_text, timeout=TIMEOUT_MS)


@pytest.mark.slow
def test_check_grades_cells_as_last_executed(lab_page):
    run_cell(lab_page, "import grader")
    run_cell(lab_page, "base = 2")
    run_cell(lab_page, "double = ...", "double = 2 * base")
    run_cell(lab_page, "why = ...", "why = 'It adds.'")
    assert_check_output(lab_page, "10 of 10")
    execute_command(lab_page, "docmanager:save")
    lab_page.evaluate("jupyterapp.shell.currentWidget.context.rename('renamed.ipynb').then(() => null)")
    run_cell(lab_page, "double =", "double = twice(base)")
    assert_check_output(lab_page, "4 of 10")
    run_cell(lab_page, "double =")
    execute_command(lab_page, "notebook:insert-cell-above")
    lab_page.locator(".jp-mod-active .cm-content").click()
    lab_page.keyboard.insert_text("def twice(x): return x + x")
    execute_command(lab_page, "notebook:run-cell")
    run_cell(lab_page, "double =")
    assert_check_output(lab_page, "6 of 6", "grader.check('double')")
    run_cell(lab_page, "def twice")
    execute_command(lab_page, "notebook:delete-cell")
    assert_check_output(lab_page, "0 of 6")
