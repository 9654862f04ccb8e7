"""Hold the evaluation of one submission, and a request to evaluate it again with modifications."""

from collections.abc import Callable
from dataclasses import dataclass, field

from grader.evaluation.plan import Question
from grader.evaluation.run_spec import RunSpec
from grader.evaluation.runs import CompletedRun
from grader.evaluation.scoring import ScoredQuestion
from grader.runtime.protocol import Position
from grader.submission.parser import Submission


@dataclass(frozen=True)
class Evaluation:
    """Every score, and the public runs. Of hidden and secret runs it holds nothing but their effect on the scores."""

    submission: Submission  # as it ran, without the spec's removed lines
    public_runs: list[CompletedRun]  # the base dataset, then each variant
    scored_questions: list[ScoredQuestion]
    hidden_score_fractions: list[float] | None  # by hidden check; None if those were not run
    last_checkpoints: dict[Question, Position]  # the latest position at which each question could be checked
    # The hidden checks that passed with a replaced library function, which a person must judge.
    hidden_review_ids: frozenset[str] = frozenset()
    # By question id: the overridden variables through which follow-through raised its score.
    follow_through_names: dict[str, list[str]] = field(default_factory=dict)

    @property
    def base_run(self) -> CompletedRun:
        return self.public_runs[0]


@dataclass(frozen=True)
class Regrade:
    """A regrade policy's request to evaluate `spec`. `merge` combines the evaluation so far with the new one."""

    spec: RunSpec
    merge: Callable[[Evaluation, Evaluation], Evaluation]
