"""Build the data for a report's optional classifier charts: the confusion matrix and the threshold slider."""

import math
from typing import Any

from msgspec import Struct

from grader.exercise.loader import Exercise
from grader.result import Result
from grader.values.deserialization import deserialize_value
from grader.values.type_checks import normalize_value


class ReportOptions(Struct, frozen=True):
    """The exercise data that a report needs, so that it can be rendered without loading the exercise."""

    title: str
    matrix: dict[str, Any] | None = None
    slider: dict[str, Any] | None = None
    # The name of the answer that holds the student's threshold.
    threshold: str = ""

    def build_slider_data(self, result: Result) -> dict[str, Any] | None:
        """Return `slider` with the student's threshold as "choice", or None if the exercise has no slider."""
        choice = result.numbers.get(self.threshold)
        if choice is not None and not math.isfinite(choice):
            choice = None
        return self.slider and self.slider | {"choice": choice}


def build_report_options(exercise: Exercise) -> ReportOptions:
    settings = exercise.settings
    return ReportOptions(
        settings.title,
        _build_confusion_matrix(exercise),
        _build_threshold_slider(exercise),
        settings.slider.choice if settings.slider else "",
    )


def _build_confusion_matrix(exercise: Exercise) -> dict[str, Any] | None:
    if not (settings := exercise.settings.matrix):
        return None
    values = exercise.reference.recordings[0].values
    count_values = [normalize_value(deserialize_value(values[name])) for name in settings.counts]
    counts = dict(zip(("TP", "FN", "FP", "TN"), count_values, strict=True))
    return {"positive": settings.positive, "negative": settings.negative, "counts": counts, "uses": settings.uses}


def _build_threshold_slider(exercise: Exercise) -> dict[str, Any] | None:
    if not (settings := exercise.settings.slider):
        return None
    values = exercise.reference.recordings[0].values
    return {
        "positive": settings.positive,
        "negative": settings.negative,
        "labels": [int(label) for label in deserialize_value(values[settings.labels])],
        "scores": [float(score) for score in deserialize_value(values[settings.scores])],
    }
