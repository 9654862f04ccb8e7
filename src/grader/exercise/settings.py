"""Define and read the TOML files that an author writes. docs/authoring.md describes their keys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from grader.errors import ExerciseError

Seconds = Annotated[float, Meta(gt=0)]
Megabytes = Annotated[int, Meta(gt=0)]
RowFraction = Annotated[float, Meta(gt=0, le=1)]
_SLOWDOWN_FACTOR = 10
_REDUCED_SLOWDOWN_FACTOR = 3


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table that rejects unknown keys."""


class Variant(_Section, frozen=True):
    """One of `variants`: how a dataset differs from the base dataset."""

    shuffle: Annotated[int, Meta(ge=0, lt=2**32)] | None = None
    data: str | None = None
    rows: RowFraction | None = None
    values: dict[str, Any] = msgspec.field(name="set", default_factory=dict)  # by provided variable


class CellSeed(_Section, frozen=True):
    """A seed that is set before every cell: in `variable`, or else as the seed of `random` and `numpy.random`."""

    value: Annotated[int, Meta(ge=0, lt=2**32)]
    variable: str = ""


class Limits(_Section, frozen=True):
    """The effective resource limits of a submission."""

    cell_seconds: Seconds = 30
    total_seconds: Seconds = 180
    memory_mb: Megabytes = 2048
    disk_mb: Megabytes = 256
    reduced_case_seconds: Seconds = 5  # for a suite's case, once the suite's hangs have taken `total_seconds`


class LimitSettings(_Section, frozen=True):
    """The [limits] table, in which the time limits are optional."""

    cell_seconds: Seconds | None = None
    total_seconds: Seconds | None = None
    memory_mb: Megabytes = Limits().memory_mb
    disk_mb: Megabytes = Limits().disk_mb

    def resolve_limits(self, solution_seconds: float) -> Limits:
        """Return the limits. An unset time limit scales with `solution_seconds`, for slower code and machines."""
        defaults = Limits()
        cell_seconds = self.cell_seconds or max(defaults.cell_seconds, _SLOWDOWN_FACTOR * solution_seconds)
        total_seconds = self.total_seconds or max(defaults.total_seconds, 2 * _SLOWDOWN_FACTOR * solution_seconds)
        reduced_case_seconds = max(defaults.reduced_case_seconds, _REDUCED_SLOWDOWN_FACTOR * solution_seconds)
        return Limits(cell_seconds, total_seconds, self.memory_mb, self.disk_mb, reduced_case_seconds)


class AnswerRules(_Section, frozen=True):
    """An [answers.<name>] table: how one answer is found and compared."""

    aliases: list[str] = []
    tolerance: Annotated[float, Meta(ge=0)] | None = None
    ordered: bool | None = None  # by default, order counts where the solution sorts by value
    exact: bool = False  # for text, where case and spacing are otherwise ignored
    choices: dict[str, list[str]] = {}
    printed: bool | None = None  # by default a number may be only printed, and a choice may not


_DEFAULT_ANSWER_RULES = AnswerRules()


class SetupSettings(_Section, frozen=True):
    """The [setup] table: the provided variables and the words that feedback uses."""

    names: list[str] = []
    show: list[str] = []
    words: list[str] = []


class MatrixSettings(_Section, frozen=True):
    """The [matrix] table, which configures the confusion matrix chart."""

    positive: str
    negative: str
    counts: tuple[str, str, str, str]
    uses: dict[str, list[Literal["TP", "FN", "FP", "TN"]]] = {}


class SliderSettings(_Section, frozen=True):
    """The [slider] table, which configures the threshold slider."""

    positive: str
    negative: str
    labels: str
    scores: str
    choice: str


class Settings(_Section, frozen=True):
    """The contents of exercise.toml."""

    format: Literal[1]
    title: str
    variants: list[Variant] = []
    secret_variant: bool = True
    public_answers: list[str] | bool = False  # the variables whose constant values a handout may hold, or all
    follow_through: bool = False
    printed_answers: bool = True
    libraries: list[str] = []
    modules: list[str] = []  # the files in data/ that students complete, stored there as students receive them
    imports: list[str] = []  # modules to import before any submission runs, besides those that the starter names
    cell_seed: CellSeed | None = None
    by_hand: list[str] = []
    limits: LimitSettings = LimitSettings()
    setup: SetupSettings = msgspec.field(default_factory=SetupSettings)
    answers: dict[str, AnswerRules] = {}
    matrix: MatrixSettings | None = None
    slider: SliderSettings | None = None

    def get_answer_rules(self, name: str) -> AnswerRules:
        return self.answers.get(name) or _DEFAULT_ANSWER_RULES

    @property
    def provided_names(self) -> list[str]:
        """The provided variables that feedback and charts need, whether or not a check reads them."""
        chart_variables = [*(self.matrix.counts if self.matrix else ())]
        chart_variables += [self.slider.labels, self.slider.scores] if self.slider else []
        return [*self.setup.names, *self.setup.show, *chart_variables]


class HiddenSettings(_Section, frozen=True):
    """The contents of hidden.toml."""

    format: Literal[1] = 1
    variants: list[Variant] = []
    cell_seed: CellSeed | None = None  # replaces the public one for hidden checks and hidden variants


class Mistake(_Section, frozen=True):
    """A [[mistake]] table: wrong code, or a list of its forms, and the feedback for it."""

    id: str
    code: str | list[str]
    title: str = ""
    why: str = ""
    next_step: str = ""
    source_has: list[str] = []
    share: Annotated[float, Meta(ge=0, le=1)] = 0.0  # the fraction of each affected question's points that it earns


class MistakesFile(_Section, frozen=True):
    """The contents of mistakes.toml."""

    format: Literal[1] = 1
    mistake: list[Mistake] = []


def read_toml[T](path: Path, schema: type[T]) -> T:
    """Decode the TOML file at `path` as `schema`. Raise ExerciseError if it is unreadable or invalid."""
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), schema)
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ExerciseError(f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ExerciseError(f"{path}: {str(error).replace('`$.', '`')}") from error
