"""The lesson page in Chromium, with its own copy of Pyodide."""

import json
import zipfile
from contextlib import ExitStack

import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect
from support import linux_only, make_notebook, read_csv_rows, require_program, run_cli, write_files
from support.notebooks import build_notebook_grader
from support.pages import SCREENS, assert_page_is_accessible
from support.verdicts import VERDICTS_DIRECTORY, read_verdict_file
from support.web import serve_directory

from grader.authoring.web.site_builder import write_site
from grader.exercise import catalog
from grader.exercise.model_answers import build_solved_cells
from grader.exercise.private_files import find_private_files

pytestmark = linux_only
TIMEOUT_MS = 120_000


@pytest.fixture
def open_lesson(browser, tmp_path):
    """Yield a function that opens an exercise's page. Fail on a JavaScript error or a request to another origin."""
    require_program("npm")
    errors = []
    with ExitStack() as stack:
        origin = stack.enter_context(serve_directory(tmp_path))

        def open_lesson(exercise, **options):
            write_site(catalog.find_exercise(str(exercise)), None, tmp_path / "site", self_host=True)
            with (tmp_path / "site/worker.js").open("a") as worker:  # a test cannot reach the module's variables
                worker.write("self.getRequiredImports = (json) => checker.get_required_imports(json);")
            context = stack.enter_context(browser.new_context(**options))
            context.route(
                lambda url: not url.startswith(origin), lambda route: (errors.append(route.request.url), route.abort())
            )
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.goto(f"{origin}/site/")
            expect(page.locator(".CodeMirror").first).to_be_visible()
            return page

        yield open_lesson
    assert errors == []


def set_cell_source(page, cell_id, source):
    page.locator(f"[data-cell='{cell_id}'] .CodeMirror").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(source)


def run_notebook(page):
    page.keyboard.press("Shift+Enter")
    expect(page.locator("#stop")).to_be_hidden(timeout=TIMEOUT_MS)
    return page.locator("#headline").inner_text()


def download_notebook(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").press("Enter")
    download.value.save_as(path)


def compare_page_with_native_grader(page, exercise, grade_file):
    """Assert that both give the same result for each sample that needs only NumPy, and return the sample count."""
    compared_count = 0
    for path in sorted((VERDICTS_DIRECTORY / exercise).rglob("*.py")):
        content = make_notebook(*read_verdict_file(path, exercise)[1])
        if page.workers[-1].evaluate("json => getRequiredImports(json)", content.decode()):
            continue
        actual = page.evaluate("json => python.checkNotebook(json)", content.decode())["result"]
        expected = json.loads(grade_file(content, f"{exercise}.ipynb", exercise).to_json())
        del actual["confinement"], expected["confinement"]
        expected["numbers"] = pytest.approx(expected["numbers"])
        assert actual == expected, path
        compared_count += 1
    return compared_count


@pytest.mark.parametrize(
    ("exercise", "screen", "headline"),
    [
        pytest.param("manual-metrics", "desktop", "10 of 10", marks=pytest.mark.slow),
        ("accuracy-trap", "phone", "13 of 13"),
        pytest.param("thresholds", "dark", "8 of 10", marks=pytest.mark.slow),
    ],
)
def test_lesson_page_checks_answers_and_downloads_a_gradable_notebook(
    open_lesson, grade_file, tmp_path, exercise, screen, headline
):
    page = open_lesson(exercise, **SCREENS[screen])
    loaded_exercise = catalog.find_exercise(exercise)
    answers = [
        cell
        for cell in build_solved_cells(find_private_files(loaded_exercise, None))
        if cell not in loaded_exercise.starter_cells
    ]
    for cell in answers[:-1]:
        set_cell_source(page, cell.id, cell.source.replace("tp + fn", "tp + fp").replace("TP + FN)", "TP + FP)"))
    assert not run_notebook(page).startswith(headline)
    assert page.locator(".feedback .finding").count()
    assert_page_is_accessible(page)
    for cell in answers:
        set_cell_source(page, cell.id, cell.source)
    assert run_notebook(page).startswith(headline)
    download_notebook(page, tmp_path / "class/ada.ipynb")
    result = grade_file((tmp_path / "class/ada.ipynb").read_bytes(), exercise=exercise)
    assert f"{result.score:g} of {result.max_score:g}" == headline
    assert compare_page_with_native_grader(page, exercise, grade_file) > 0
    with zipfile.ZipFile(tmp_path / "site/lesson.zip") as archive:
        assert not [name for name in archive.namelist() if "solution.py" in name or "hidden_checks" in name]


@pytest.mark.slow
def test_lesson_page_recovers_from_hangs_and_restores_saved_cells(open_lesson, lab_course):
    page = open_lesson(lab_course / "exercises/quiz")
    set_cell_source(page, "c3", "why = 'It adds.'")
    for infinite_loop in ("while True: pass", "max(iter(int, 1))"):
        set_cell_source(page, "c1", f"{infinite_loop}\ndouble = 4")
        assert run_notebook(page) == "4 of 10 points"
        assert "did not finish" in page.locator("[data-cell=c1] .feedback").inner_text()
    set_cell_source(page, "c1", "from .nowhere import double")
    assert run_notebook(page) == "4 of 10 points"
    set_cell_source(page, "c1", "import time; time.sleep(0.3); double = 4")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("0")
    expect(page.locator("#stop")).to_be_hidden(timeout=TIMEOUT_MS)
    expect(page.locator("[data-cell=c1].outdated")).to_be_visible()
    set_cell_source(page, "c1", "double = 2 * base\nprint('<b>four</b>')")
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.textContent") == "Run"
    download_notebook(page, lab_course / "class/007.ipynb")
    set_cell_source(page, "c1", "double = 5")
    page.reload()
    expect(page.locator("[data-cell=c1] .CodeMirror-code")).to_contain_text("double = 5")
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#file").set_input_files(lab_course / "class/007.ipynb")
    expect(page.locator("#headline")).to_have_text("10 of 10 points", timeout=TIMEOUT_MS)
    assert page.locator("[data-cell=c1] .output pre").inner_text() == "<b>four</b>"
    run_cli("batch", "class", "-e", "quiz", "--out", "out", cwd=lab_course)
    assert read_csv_rows(lab_course / "out/grades.csv")[0]["score"] == "10"

    expect(page.get_by_role("alert")).to_be_hidden()
    future_state = json.dumps({"format": 2, "cells": [{"id": "c1", "source": "misread"}]})
    page.evaluate("state => localStorage.setItem(STORAGE_KEY, state)", future_state)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("later version")
    expect(page.locator("[data-cell=c1] .CodeMirror-code")).to_contain_text("double = ...")
    set_cell_source(page, "c1", "double = 6")
    assert page.evaluate("localStorage.getItem(STORAGE_KEY)") == future_state


@pytest.mark.slow
def test_lesson_page_with_a_slider_loads_a_notebook(open_lesson, tmp_path):
    """slider.js shares the global scope with lesson.js, so one can replace a function of the other."""
    page = open_lesson("thresholds")
    download_notebook(page, tmp_path / "saved.ipynb")
    notebook = json.loads((tmp_path / "saved.ipynb").read_text())
    notebook["cells"].append({"cell_type": "code", "id": "extra", "source": "loaded = True"})
    write_files(tmp_path, {"saved.ipynb": json.dumps(notebook)})
    page.locator("#file").set_input_files(tmp_path / "saved.ipynb")
    expect(page.locator("[data-cell=extra] .CodeMirror-code")).to_contain_text("loaded = True")


@pytest.mark.slow
def test_lesson_page_runs_a_test_in_the_submissions_process(open_lesson, tmp_path):
    answer = new_code_cell("def train(model):\n    model.fit(2)  # SOLUTION", id="answer")
    test = "# TEST train\nfrom unittest.mock import Mock\nmodel = Mock()\ntrain(model)\nmodel.fit.assert_called_with(2)"
    with build_notebook_grader(tmp_path / "course", answer, test) as grader:
        assert grader.plan.has_submission_tests
    page = open_lesson(tmp_path / "course/exercises/e")
    for epochs, headline in ((2, "1 of 1 points"), (3, "0 of 1 points")):
        set_cell_source(page, "answer", f"def train(model): model.fit({epochs})")
        assert run_notebook(page) == headline


def test_web_release_uses_the_cdn_by_default_and_overwrites_no_unrelated_file(lab_course):
    run_cli("release", "quiz", "--for", "web", "--out", "site", cwd=lab_course)
    assert "cdn.jsdelivr.net/pyodide/v" in (lab_course / "site/index.html").read_text()
    write_files(lab_course, {"site/index.html": "mine"})
    assert (
        "Choose another --out"
        in run_cli("release", "quiz", "--for", "web", "--out", "site", cwd=lab_course, status=2).stderr
    )
