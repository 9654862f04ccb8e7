"""The functions that an author calls in a checks file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from grader.checks.proxy.failures import CustomFailure, ManualReviewRequired


@dataclass(frozen=True)
class QuestionOptions:
    """The arguments of `question`, stored on the check function as its `question` attribute."""

    points: float
    variants: bool
    by_hand: bool
    forbid: tuple[str, ...]
    manual: bool
    needs: tuple[str, ...]
    cell: int | None
    id: str
    test_cell: str
    weights: tuple[float, ...]
    part_of: str
    runs_in_submission: bool
    solution_fails: bool


def question[F: Callable[..., Any]](
    points: float = 1,
    *,
    variants: bool = True,
    by_hand: bool = False,
    forbid: str | Sequence[str] = (),
    manual: bool = False,
    needs: str | tuple[str, ...] = (),
    cell: int | None = None,
    id: str = "",
    test_cell: str = "",
    weights: tuple[float, ...] = (),
    part_of: str = "",
    runs_in_submission: bool = False,
    solution_fails: bool = False,
) -> Callable[[F], F]:
    """Mark a function as a check. The question's id is its name without `test_`, and the title is its docstring.

    `grader build` writes the last six options when it compiles a notebook: `id` overrides the function's name,
    `test_cell` is the id of the starter cell at which the check runs, `weights` has one weight per case, and
    `part_of` is the id of the question to which this hidden check belongs. With `runs_in_submission`, the check sends
    a test to the submission's process. With `solution_fails`, the solution need not pass.
    """
    if not isinstance(points, int | float) or not 0 <= points < 1e6:
        raise ValueError(f"points must be a number from 0 to below 1e6, not {points!r}: write @question(points=1)")
    forbidden_names = (forbid,) if isinstance(forbid, str) else tuple(forbid)
    for name in forbidden_names:
        if not isinstance(name, str) or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f'forbid takes names such as "sorted", "numpy.mean" or "for", not {name!r}')
    if forbidden_names and manual:
        raise ValueError("forbid cannot be combined with manual=True")

    def attach_options(function: F) -> F:
        vars(function)["question"] = QuestionOptions(
            points=float(points),
            variants=variants and not manual,
            by_hand=by_hand,
            forbid=forbidden_names,
            manual=manual,
            needs=(needs,) if isinstance(needs, str) else tuple(needs),
            cell=cell,
            id=id,
            test_cell=test_cell,
            weights=weights,
            part_of=part_of,
            runs_in_submission=runs_in_submission,
            solution_fails=solution_fails,
        )
        return function

    return attach_options


def create_default_options() -> QuestionOptions:
    """Return the options of a check that is marked `@question()`."""
    options: QuestionOptions = vars(question()(lambda: None))["question"]
    return options


def fail(id: str, title: str, message: str, next_step: str = "") -> NoReturn:
    """End the check with a custom finding."""
    raise CustomFailure(id, title, message, next_step)


def review(answer: object, advice: str = "") -> NoReturn:
    """End the check and send `answer` to manual review. `advice` is shown to the student."""
    raise ManualReviewRequired(str(answer), advice)


def bands(name: str, score: float, shares: Mapping[float, float]) -> None:
    """End the check with partial credit, unless `score` reaches a bound that earns all the points.

    `shares` maps each lower bound to its fraction of the points. `name` is what the feedback calls the score.
    """
    score = float(score)
    earned_fraction = max((fraction for bound, fraction in shares.items() if score >= bound), default=0.0)
    if earned_fraction < 1:
        better_bounds = [bound for bound, fraction in shares.items() if fraction > earned_fraction]
        next_bound = min(better_bounds, default=max(shares))
        title = f"The {name} is not high enough yet"
        message = (
            f"Your {name} is {score:.3f}, which earns {earned_fraction:.0%} of the points. "
            f"The next band begins at {next_bound:g}."
        )
        raise CustomFailure("below-the-band", title, message, score_fraction=earned_fraction)
