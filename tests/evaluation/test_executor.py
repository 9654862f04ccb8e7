"""The executor caches runs by their spec, and keeps hidden data and overrides away from public runs."""

from dataclasses import replace

import pytest
from support import CORRECT_NOTEBOOK, PROVIDED_CODE, make_answer_code, make_notebook
from support.slow_exercises import log_runs

from grader.evaluation.executor import IsolationError
from grader.evaluation.run_spec import RunSpec, VariableOverride
from grader.runtime.protocol import Position
from grader.submission.parser import parse_submission


@pytest.fixture
def grader(get_grader):
    return get_grader("manual-metrics", official=True)


def test_executor_runs_equal_specs_once(grader, monkeypatch):
    dataset_names = log_runs(monkeypatch)
    with grader.open_executor(parse_submission("a", CORRECT_NOTEBOOK), grader.plan) as executor:
        outputs = [executor.get_output(RunSpec(source)) for source in grader.plan.public_datasets[:2] * 2]
    assert dataset_names == ["lesson", "variant 1"]
    assert outputs[0] is outputs[2]


def test_executor_rejects_public_run_after_hidden_run_until_session_restarts(grader):
    plan = grader.plan
    with grader.open_executor(parse_submission("a", CORRECT_NOTEBOOK), plan) as executor:
        executor.get_output(RunSpec(plan.hidden_datasets[1]))
        with pytest.raises(IsolationError, match="'lesson' was requested after a hidden dataset"):
            executor.get_output(plan.base_spec)
        executor.restart_session(plan.base_spec)
        assert executor.get_output(plan.base_spec).execution_errors == []


def test_executor_applies_overrides_only_in_their_own_session(grader):
    plan = grader.plan
    notebook = make_notebook(PROVIDED_CODE, make_answer_code(recall="0.25"), "print(round(recall, 3))")
    overridden_spec = replace(plan.base_spec, overrides=(VariableOverride("recall", "recall", Position(3, 0)),))
    with grader.open_executor(parse_submission("a", notebook), plan) as executor:
        with pytest.raises(IsolationError, match="restart_session"):
            executor.get_output(overridden_spec)
        executor.restart_session(overridden_spec)
        assert executor.get_output(overridden_spec).statement_outputs[-1].stdout == "0.884\n"
        with pytest.raises(IsolationError, match="restart_session"):
            executor.get_output(plan.base_spec)
        executor.restart_session(plan.base_spec)
        assert executor.get_output(plan.base_spec).statement_outputs[-1].stdout == "0.25\n"
