"""Time the marking page in Chromium, with distinct answers: .venv/bin/python benchmarks/marking.py [STUDENT_COUNT]"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
GRADER = Path(sys.executable).with_name("grader")
# Returns the milliseconds from the key press to the frame that shows the next page. `taskQueue` is defined in keys.js.
TIME_KEY_PRESS_SCRIPT = """async (key) => {
  const startTime = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  await taskQueue;
  await new Promise(requestAnimationFrame);
  return performance.now() - startTime;
}"""
# The key and the number of presses for each action.
ACTIONS = {"Next answer": ("ArrowRight", 50), "Mark and go on": ("f", 50), "First page": ("h", 5), "Publish": ("P", 3)}


def time_batch(source_directory: Path, output_directory: Path) -> float:
    start_time = time.perf_counter()
    arguments = ["batch", str(source_directory), "-e", "thresholds", "--out", str(output_directory)]
    subprocess.run([GRADER, *arguments], cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - start_time


def write_submissions(directory: Path, student_count: int) -> None:
    starter = (ROOT / "exercises/thresholds/starter.py").read_text()
    solution = (ROOT / "solutions/thresholds/solution.py").read_text()
    directory.mkdir()
    for index in range(student_count):
        (directory / f"s{index}.py").write_text(f"{starter}\n# %%\n{solution}\nreason = 'Misses cost {index} more.'")


def main(student_count: int, directory: Path) -> None:
    source_directory, output_directory = directory / "class", directory / "out"
    write_submissions(source_directory, student_count)
    time_batch(source_directory, output_directory)
    mark_rows = "".join(f"s{index},screening,1,Fine.\n" for index in range(student_count // 2))
    (output_directory / "marks.csv").write_text(f"student_id,question,points,comment\n{mark_rows}")
    rerun_seconds = time_batch(source_directory, output_directory)
    print(f"{student_count} students, half of them marked. The batch again: {rerun_seconds:.1f} s")
    command: list[str | Path] = [GRADER, "mark", output_directory, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        assert server.stdout
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().strip())
            page.keyboard.type("A marker\n1")  # enters the marker's name, and opens the first question
            page.wait_for_selector("#marking")
            for action, (key, press_count) in ACTIONS.items():
                durations_ms = [page.evaluate(TIME_KEY_PRESS_SCRIPT, key) for _ in range(press_count)]
                print(f"{action}: median {statistics.median(durations_ms):.0f} ms, worst {max(durations_ms):.0f} ms")
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(int(sys.argv[1]) if sys.argv[1:] else 2000, Path(temp_directory))
