"""Regenerate reports/sample/ and the screenshots in docs/: .venv/bin/python docs/make_samples.py (needs Chromium)."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from grader.exercise import catalog
from grader.exercise.model_answers import build_solved_notebook
from grader.exercise.private_files import resolve_private_files

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.web import serve_directory

ROOT = Path(__file__).resolve().parents[1]
SAMPLE_DIRECTORY = ROOT / "reports/sample"
GRADER_COMMAND = [sys.executable, "-m", "grader"]
SWAPPED_FORMULAS = "precision = TP / (TP + FN)\nrecall = TP / (TP + FP)"
CORRECT_FORMULAS = "precision = TP / (TP + FP)\nrecall = TP / (TP + FN)"
# One entry for each synthetic submission: the code that replaces SWAPPED_FORMULAS in examples/swapped.py.
CLASS_FORMULAS = [
    *[CORRECT_FORMULAS] * 4,
    *[SWAPPED_FORMULAS] * 3,
    *[f"TN, FP, FN, TP = cm.ravel()\n{CORRECT_FORMULAS}"] * 2,
    "precision = TP / TP + FP\nrecall = TP / (TP + FN)",
    "precision = TP / (TP + FP)\nrecall = 0.88",
]
# One feedback page of each kind is kept: full marks, partial credit, and a file that cannot be graded.
KEPT_STUDENT_IDS = ("sample-01", "sample-10", "sample-12")
# Synthetic answers to the capstone's written question.
EXPLANATIONS = [
    *["A score is **quality plus luck**: $s_i = q_i + \\epsilon_i$. The best of twenty has a large $\\epsilon$."] * 3,
    *["Because of overfitting."] * 2,
    "The test set is too small.",
    "YOUR ANSWER HERE",
]


def run_grader(*arguments: object) -> None:
    status = subprocess.run([*GRADER_COMMAND, *map(str, arguments)], cwd=ROOT).returncode
    # The samples contain mistakes and an unreadable file, so status 1 is expected.
    assert status in (0, 1), f"`grader {arguments[0]}` exited with status {status}"


def remove_extra_feedback_pages(output_directory: Path) -> None:
    """Delete the pages of students who are not in KEPT_STUDENT_IDS, and the class report's links to those pages."""
    report_path = output_directory / "index.html"
    report = report_path.read_text(encoding="utf-8")
    for page_path in list((output_directory / "feedback").glob("*.html")):
        if page_path.stem not in KEPT_STUDENT_IDS:
            page_path.unlink()
            report = re.sub(rf'<a href="feedback/{re.escape(page_path.name)}">(.*?)</a>', r"\1", report)
    report_path.write_text(report, encoding="utf-8")


def write_sample_reports() -> None:
    shutil.rmtree(SAMPLE_DIRECTORY, ignore_errors=True)
    run_grader("check", "examples/swapped.py", "--report", SAMPLE_DIRECTORY / "report.html")
    lines = (ROOT / "examples/swapped.py").read_text().splitlines(keepends=True)
    example = "".join(line for line in lines if "plt" not in line)
    with tempfile.TemporaryDirectory() as directory:
        source_directory, output_directory = Path(directory, "class"), Path(directory, "out")
        source_directory.mkdir()
        for number, formulas in enumerate(CLASS_FORMULAS, 1):
            (source_directory / f"sample-{number:02}.py").write_text(example.replace(SWAPPED_FORMULAS, formulas))
        (source_directory / f"sample-{len(CLASS_FORMULAS) + 1}.pdf").write_text("%PDF-1.7")
        run_grader("batch", source_directory, "--exercise", "manual-metrics", "--out", output_directory)
        remove_extra_feedback_pages(output_directory)
        shutil.copytree(
            output_directory, SAMPLE_DIRECTORY / "class", ignore=shutil.ignore_patterns(".*", "results.db*")
        )


@contextmanager
def serve_marking_page() -> Iterator[str]:
    """Grade one capstone submission for each of EXPLANATIONS, start `grader mark` on them, and yield its URL."""
    private_files = resolve_private_files(catalog.find_exercise("capstone"), None, public_only=False)
    assert private_files, "solutions/capstone was not found"
    notebook = json.loads(build_solved_notebook(private_files))
    with tempfile.TemporaryDirectory() as directory:
        source_directory, output_directory = Path(directory, "class"), Path(directory, "out")
        source_directory.mkdir()
        for index, explanation in enumerate(EXPLANATIONS):
            notebook["cells"][-1]["source"] = explanation
            (source_directory / f"sample-{index}.ipynb").write_text(json.dumps(notebook))
        run_grader("batch", source_directory, "--exercise", "capstone", "--out", output_directory)
        command = [*GRADER_COMMAND, "mark", str(output_directory), "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                yield server.stdout.readline().strip()
            finally:
                server.terminate()


def capture_reports(page: Page) -> None:
    for name, path, height in (("report", "report.html", 760), ("class-report", "class/index.html", 1460)):
        page.set_viewport_size({"width": 900, "height": height})
        page.goto((SAMPLE_DIRECTORY / path).as_uri())
        page.screenshot(path=ROOT / f"docs/{name}.png")


def capture_marking_page(page: Page) -> None:
    with serve_marking_page() as url:
        page.set_viewport_size({"width": 1280, "height": 730})
        page.goto(url)
        page.keyboard.type("A marker\n112")  # the marker's name, the first question, then two rubric items
        page.wait_for_selector("#item-4[aria-pressed=true]")
        page.screenshot(path=ROOT / "docs/marking.png")


def capture_lesson_page(page: Page) -> None:
    with tempfile.TemporaryDirectory() as site_directory, serve_directory(site_directory) as origin:
        run_grader("release", "manual-metrics", "--for", "web", "--self-host", "--out", site_directory)
        page.set_viewport_size({"width": 900, "height": 760})
        page.goto(origin)
        editor = page.locator(".CodeMirror").first
        editor.click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(f"accuracy = (TP + TN) / (TP + FN + FP + TN)\n{SWAPPED_FORMULAS}")
        page.keyboard.press("Shift+Enter")
        page.wait_for_selector(".finding", timeout=60_000)
        editor.evaluate("editor => scrollBy(0, editor.getBoundingClientRect().y - 235)")
        page.screenshot(path=ROOT / "docs/lesson.png")


def main() -> None:
    write_sample_reports()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        capture_reports(page)
        capture_marking_page(page)
        capture_lesson_page(page)


if __name__ == "__main__":
    main()
