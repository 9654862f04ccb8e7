"""Compute a mark's points and comment from a question's rubric items."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from grader.course.model.event_log import EXTRA_CREDIT_QUESTION, TOTAL_QUESTION, Event, EventLog
from grader.course.model.roster import QuestionInfo
from grader.errors import UsageError
from grader.lms.csv_io import parse_cell_number
from grader.report.text import format_points

# The two starting points. Either one, in a mark's `items`, overrides the question's starting point.
START_FULL, START_ZERO = "full", "nothing"
START_LABELS = {START_ZERO: "zero", START_FULL: "full marks"}
_START_LINE_PATTERN = re.compile(r"(?i) *starts? from (?:(?P<full>full marks)|zero)\.? *")
_ITEM_LINE_PATTERN = re.compile(r"(?is)([-+]?\d+(?:\.\d+)?) *(?:points?|pts?|marks?) *[:.-] *(.+)")


@dataclass(frozen=True)
class RubricItem:
    """A reusable comment, and the points that it adds or deducts."""

    name: str
    points: float | None  # None for a comment with no points
    text: str


@dataclass(frozen=True)
class Mark:
    """The points and the comment for one answer. If `points` is None, the automatic score is kept."""

    points: float | None = None
    comment: str = ""

    def __str__(self) -> str:
        points_text = "no points" if self.points is None else format_points(self.points)
        return f"{points_text} ({'; '.join(self.comment.splitlines())})" if self.comment else points_text


class Rubric:
    """A question's rubric: the author's lines, with the markers' edits from the event log applied."""

    def __init__(self, question_info: QuestionInfo, event_log: EventLog) -> None:
        self.max_points = question_info.points
        self.start: str | None = None  # START_FULL or START_ZERO, once the author or a marker has stated it
        self.guidance: list[str] = []
        self.items = {
            START_FULL: RubricItem(START_FULL, question_info.points, ""),
            START_ZERO: RubricItem(START_ZERO, 0, ""),
        }
        for line in question_info.rubric:
            if match := _ITEM_LINE_PATTERN.fullmatch(line):
                self.items[line] = RubricItem(line, float(match[1]), match[2])
            elif match := _START_LINE_PATTERN.fullmatch(line):
                self.start = START_FULL if match["full"] else START_ZERO
            else:
                self.guidance.append(line)
        for event_key in (*event_log.list_keys("item"), *event_log.list_keys("start")):
            if event_key.question == question_info.name:
                self._apply_event(event_log.get_current(event_key))

    def _apply_event(self, event: Event) -> None:
        if event.is_blank:
            return
        if event.key.kind == "start":
            self.start = event.text
        else:
            self.items[event.key.name] = RubricItem(event.key.name, event.points, event.text)

    def apply_edit(self, event: Event) -> "Rubric":
        """Return a copy of this rubric with `event`, an item or a starting point, applied."""
        rubric = copy.copy(self)
        rubric.items = dict(self.items)
        rubric._apply_event(event)
        return rubric

    @property
    def effective_start(self) -> str:
        return self.start or START_ZERO

    @property
    def needs_start(self) -> bool:
        """Return whether the rubric has a deduction but no stated starting point."""
        return self.start is None and any(points < 0 for points in self.list_item_points(self.items))

    def find_item(self, name: str) -> RubricItem | None:
        """Return the item called `name`, or None.

        An author's item is named by its rubric line, so it is parsed from `name` if the author has since reworded it.
        """
        match = _ITEM_LINE_PATTERN.fullmatch(name)
        if name not in self.items and match:
            return RubricItem(name, float(match[1]), match[2])
        return self.items.get(name)

    def list_item_points(self, names: Iterable[str]) -> list[float]:
        """Return the points of the items in `names`, leaving out starting points and comments."""
        items = (self.find_item(name) for name in names if name not in START_LABELS)
        return [item.points for item in items if item and item.points is not None]

    def compute_mark(self, event: Event) -> Mark:
        """Return the mark of `event`: its explicit points, or else the starting point plus its items, at least zero."""
        item_texts = [item.text for item in map(self.find_item, event.items) if item]
        comment = "\n".join(filter(None, [*item_texts, event.text]))
        start_override = next((name for name in event.items if name in START_LABELS), None)
        item_points = self.list_item_points(event.items)
        if event.points is not None or not (start_override or item_points):
            return Mark(event.points, comment)
        start_points = self.max_points if (start_override or self.start) == START_FULL else 0
        return Mark(max(0, round(start_points + sum(item_points), 4)), comment)

    def has_excess(self, event: Event) -> bool:
        """Return whether the items of `event` exceed both the maximum and its `accepted_points`."""
        if event.points is not None or not event.items:
            return False
        return (self.compute_mark(event).points or 0) > max(round(self.max_points, 4), event.accepted_points)

    def accept_excess(self, event: Event) -> Event:
        """Return `event` with any points above the maximum accepted as extra credit."""
        return replace(event, accepted_points=self.compute_mark(event).points or 0) if self.has_excess(event) else event


def index_questions(questions: list[QuestionInfo]) -> dict[str, QuestionInfo]:
    """Return `questions` by name, plus the pseudo-questions for the total and for extra credit."""
    max_score = sum(question.points for question in questions)
    questions_by_name = {question.name: question for question in questions}
    questions_by_name.setdefault(TOTAL_QUESTION, QuestionInfo("", TOTAL_QUESTION, max_score))
    questions_by_name.setdefault(
        EXTRA_CREDIT_QUESTION, QuestionInfo(EXTRA_CREDIT_QUESTION, EXTRA_CREDIT_QUESTION, max_score)
    )
    return questions_by_name


def parse_points(text: str, question_info: QuestionInfo | None, allow_negative: bool = False) -> float | None:
    """Parse `text` as points, or return None if it is blank. Raise UsageError if it is invalid or out of range.

    Up to twice the question's maximum is allowed, as extra credit. More than that is probably a missing decimal point.
    """
    if not text.strip():
        return None
    value = parse_cell_number(text.replace("−", "-"))
    max_points = 2 * question_info.points if question_info and question_info.points else 1000
    min_points = -max_points if allow_negative else 0
    if value is None or not min_points <= value <= max_points:
        limit_text = f"{format_points(max_points / 2)}, or to {format_points(max_points)} with extra credit"
        raise UsageError(f"points is {text!r}, but must be a number from {format_points(min_points)} to {limit_text}.")
    return value
