"""Print the progress bar and the final summary of a batch."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from grader.course.model.student_grade import StudentGrade
from grader.course.publishing.publish import PublishSummary
from grader.report.log import LOG_FILE_NAME
from grader.report.terminal import create_console
from grader.report.text import format_points, sanitize_log_line, to_single_line

_MAX_LISTED_ITEMS = 15


@contextmanager
def show_progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar if stderr is a terminal, and yield a callback that takes `advance` and `total`."""
    stderr_console = create_console(stderr=True)
    columns = "Grading", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=stderr_console, transient=True, disable=not stderr_console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda advance, total: bar.update(task, advance=advance, total=total)


def print_batch_summary(summary: PublishSummary, output_directory: Path, elapsed_seconds: float) -> None:
    grades = summary.grades
    status_counts = Counter(grade.status for grade in grades)
    status_text = ", ".join(f"{count} {status}" for status, count in status_counts.most_common())
    print(f"{len(grades)} students ({summary.layout} layout): {status_text}.")
    print(f"{summary.graded_count} graded now, in {elapsed_seconds:.1f} s.")
    _print_list("Grades that moved", [f"{student_label}: {change}" for student_label, change in summary.score_changes])
    _print_list(
        "Over the maximum",
        [f"{grade.record.label}: {format_points(grade.score)}" for grade in grades if _has_extra_credit(grade)],
    )
    grades_with_issues = sorted((grade for grade in grades if grade.open_issues), key=lambda grade: not grade.is_held)
    _print_list(
        "Need attention",
        [f"{grade.record.label}: {' '.join(map(str, grade.open_issues))}" for grade in grades_with_issues],
    )
    _print_list("Also", summary.notices)
    _print_list("Your own files were in the way, and are now", [str(path) for path in summary.backup_paths])
    print()
    if review_count := sum(grade.needs_review for grade in grades):
        print(
            f"{review_count} awaiting review, held out of the upload. "
            f"Run `grader mark {output_directory}`, or fill in marks.csv."
        )
    if held_count := sum(bool(grade.unscored_ids) for grade in grades):
        print(
            f"{held_count} held back, since code that was not run may have cost points. "
            f"Run `grader mark {output_directory}`."
        )
    if late_count := sum(grade.has_unknown_lateness for grade in grades):
        print(
            f"{late_count} held back, since it is not known how late they are. Enter the times with "
            f"`grader mark {output_directory}`, or add --waive-late to take no penalty from any of them."
        )
    if any(grade.status == "error" or grade.record.has_failed_regrade for grade in grades):
        print(f"The traceback of each failure is in {output_directory / LOG_FILE_NAME}.")
    if summary.upload_description:
        print(to_single_line(summary.upload_description))
    print(f"Class report: {output_directory / 'index.html'}")


def _has_extra_credit(grade: StudentGrade) -> bool:
    result = grade.result
    if not result or result.score is None:
        return False
    return result.score > (result.max_score or 0) or any(
        question.score > question.max_score for question in result.questions
    )


def _print_list(title: str, items: list[str]) -> None:
    if items:
        print(f"\n{title} ({len(items)}):")
        for item in items[:_MAX_LISTED_ITEMS]:
            print(f"  - {sanitize_log_line(item)}")
        if remaining_count := len(items[_MAX_LISTED_ITEMS:]):
            print(f"  and {remaining_count} more in the class report")
