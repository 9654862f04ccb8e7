"""Shared fixtures: cached graders, a browser, and a small course that is built and graded once."""

import importlib.util
import os
import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings

from grader.engine.grader import Grader
from grader.exercise import catalog
from grader.exercise.private_files import resolve_private_files
from grader.exercise.secret_variants import SecretVariantSet
from grader.exercise.submission_selection import assemble_submission
from grader.secret_variants.hidden_data import generate_hidden_data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")
# A fixed key makes the secret seeds reproducible, and prevents a key file from being written to the home directory.
os.environ["GRADER_SECRET"] = "tests"


def pytest_runtest_setup(item):
    """Without PyTorch, fail a test with the `torch` marker in CI, and skip it elsewhere."""
    if item.get_closest_marker("torch") and not importlib.util.find_spec("torch"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PyTorch is not installed")


@pytest.fixture(scope="session")
def get_grader():
    """Yield a function that returns a cached `Grader` for the bundled exercise `name`.

    `warm` preloads the snapshots, as a batch does. `official` adds the private files. `timeout` is in seconds per cell.
    """
    with ExitStack() as stack:

        @cache
        def get_cached_grader(name="manual-metrics", warm=False, official=False, timeout=None):
            exercise = catalog.find_exercise(name)
            private_files = resolve_private_files(exercise, None, public_only=not official)
            grader = stack.enter_context(Grader(exercise, private_files, timeout_seconds=timeout, is_long_lived=warm))
            # Otherwise each new release of NumPy would add a note about library versions to every wrong answer.
            grader.library_differences = ""
            if private_files and private_files.has_generator:
                generated_data = generate_hidden_data(grader, private_files)
                grader.use_secret_variants(SecretVariantSet(generated_data=generated_data))
            if warm:
                grader.preload_snapshots()
            return grader

        yield get_cached_grader


@pytest.fixture(scope="session")
def grade_file(get_grader):
    """Return a function that grades the file `content`, with the extra files `helpers`. `options` go to `get_grader`."""

    def grade_file(content, name="work.ipynb", exercise="manual-metrics", helpers=None, **options):
        grader = get_grader(exercise, **options)
        files = {name: content} | (helpers or {})
        return grader.grade_submission(assemble_submission(grader.exercise, files, name))

    return grade_file


@pytest.fixture(scope="session")
def browser():
    """Yield a Chromium instance. Without Chromium, fail the test in CI and skip it elsewhere."""
    from playwright.sync_api import Error, sync_playwright

    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=executable_path)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("Chromium is not installed")
        yield chromium


@pytest.fixture
def open_page(browser):
    """Yield a function that opens an HTML file offline. The test fails on any page error or network request."""
    errors = []
    with ExitStack() as stack:

        def open_page(path, **options):
            page = stack.enter_context(browser.new_context(offline=True, **options)).new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))
            page.goto(path.as_uri())
            return page

        yield open_page
    assert errors == []


@pytest.fixture(scope="session")
def built_lab(tmp_path_factory):
    """Return a course directory with the exercises of `support.lab` built. It is shared, so do not modify it."""
    from support import lab, run_cli, write_files

    directory = write_files(tmp_path_factory.mktemp("lab"), lab.FILES | {"export.csv": lab.GRADEBOOK_EXPORT})
    run_cli("build", cwd=directory)
    return directory


@pytest.fixture
def lab_course(built_lab, tmp_path):
    """Return a copy of `built_lab`, which has no submissions."""
    return shutil.copytree(built_lab, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def graded_lab(built_lab, tmp_path_factory):
    """Return a course directory after `grader batch`. It is shared, so do not modify it."""
    from support import PDF_BYTES, lab, write_files

    directory = shutil.copytree(built_lab, tmp_path_factory.mktemp("graded"), dirs_exist_ok=True)
    explanations = {"007": "It adds.", "008": "Twice is more", "009": "it  ADDS"}
    notebooks = {
        f"class/{student_id}.ipynb": lab.make_lab_submission(text) for student_id, text in explanations.items()
    }
    write_files(directory, notebooks | {"class/010.pdf": PDF_BYTES})
    lab.run_lab_batch(directory)
    return directory


@pytest.fixture
def course(graded_lab, tmp_path):
    """Return a copy of `graded_lab`.

    Students 007 and 009 have equivalent answers, 008 has a different one, 010 uploaded a PDF, and 011 has no upload.
    """
    return shutil.copytree(graded_lab, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def project_course(tmp_path_factory):
    """Return a course directory with the project of `support.project_uploads` built. Do not modify it."""
    from support.project_uploads import build_project_course

    return build_project_course(tmp_path_factory.mktemp("project"))
