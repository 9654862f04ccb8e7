"""Time the lesson page in Chromium, against Pyodide's start-up time: .venv/bin/python benchmarks/lesson.py"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.web import serve_directory

GRADER = Path(sys.executable).with_name("grader")
REPEAT_COUNT = 3
START_PYODIDE_SCRIPT = """async () => {
  const {loadPyodide} = await import("./runtime/pyodide/pyodide.mjs");
  (await loadPyodide({packages: ["numpy"]})).runPython("import numpy");
}"""
WAIT_FOR_RUN_SCRIPT = """async () => {
  while (!document.getElementById("stop").hidden) await new Promise(requestAnimationFrame);
}"""
HEADLINES_BY_ANSWER = {
    "accuracy = (TP + TN) / (TP + TN + FP + FN)\nprecision = TP / (TP + FP)": "4 of 10 points",
    "accuracy = (TP + TN) / (TP + TN + FP + FN)\nprecision = TP / (TP + FN)": "2 of 10 points",
}


def time_pyodide_start(browser: Browser, origin: str) -> float:
    """Return the seconds that an empty page takes to load Pyodide and import NumPy."""
    with browser.new_context() as context:
        page = context.new_page()
        start_time = time.perf_counter()
        page.goto(f"{origin}/empty.html")
        page.evaluate(START_PYODIDE_SCRIPT)
        return time.perf_counter() - start_time


def time_feedback(browser: Browser, origin: str) -> list[float]:
    """Return the seconds until each answer's feedback: the first from opening the page, the rest from Shift+Enter."""
    durations: list[float] = []
    with browser.new_context() as context:
        page = context.new_page()
        start_time = time.perf_counter()
        page.goto(origin)
        for answer, expected_headline in [*HEADLINES_BY_ANSWER.items()] * 3:
            page.locator(".CodeMirror").first.click()
            page.keyboard.press("Control+a")
            page.keyboard.insert_text(answer)
            if durations:
                start_time = time.perf_counter()
            page.keyboard.press("Shift+Enter")
            page.evaluate(WAIT_FOR_RUN_SCRIPT)
            durations.append(time.perf_counter() - start_time)
            assert page.locator("#headline").inner_text() == expected_headline
    return durations


def main(site_directory: Path) -> None:
    release_options = ["--for", "web", "--self-host", "--out", str(site_directory)]
    subprocess.run([GRADER, "release", "manual-metrics", *release_options], check=True)
    (site_directory / "empty.html").write_text("")
    pyodide_durations, first_durations, later_durations = [], [], []
    with serve_directory(site_directory) as origin, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(REPEAT_COUNT):
            pyodide_durations.append(time_pyodide_start(browser, origin))
            durations = time_feedback(browser, origin)
            first_durations.append(durations[0])
            later_durations += durations[1:]
    pyodide_seconds, first_seconds = statistics.median(pyodide_durations), statistics.median(first_durations)
    ratio = first_seconds / pyodide_seconds
    print(f"First feedback: {first_seconds:.1f} s, {ratio:.1f} times the {pyodide_seconds:.1f} s of Pyodide with NumPy")
    print(f"Later feedback: {statistics.median(later_durations):.2f} s, at most {max(later_durations):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))
