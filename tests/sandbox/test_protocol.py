"""No reply from a child, valid or corrupt, can crash the judge."""

import contextlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CORRECT_NOTEBOOK

from grader.engine.pipeline import grade_submission
from grader.evaluation.executor import Executor
from grader.exercise import catalog
from grader.report import html, text
from grader.runtime.protocol import (
    CheckpointCandidates,
    ExecutionError,
    Position,
    RedirectedPath,
    RpcResponse,
    RunOutput,
    SourceLine,
    StatementOutput,
    VariableChange,
)
from grader.submission.parser import parse_submission
from grader.values import wire_format
from grader.values.schema import (
    UNSET,
    ArgumentRef,
    CallbackRef,
    OmittedValue,
    RaisedException,
    RemoteObject,
    TracebackFrame,
)
from grader.values.serialization import serialize_value

EXERCISE = catalog.find_exercise("manual-metrics")
NAMES = st.sampled_from([*EXERCISE.reference.recordings[0].values, "other", ""])
COUNTS = st.sampled_from([0, 1, 2, 3, 2**31 - 1])
POSITIONS, LINES = st.builds(Position, COUNTS, COUNTS), st.builds(SourceLine, COUNTS, COUNTS)
STRINGS = st.sampled_from(["", "recall: 1e99 precision 0.5%", "NameError", "builtins.Exception", "<b>", "\x1b[2J"])
NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats()
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**400), 10**400) | NUMBERS | STRINGS,
    lambda inner: st.lists(inner, max_size=3),
)
VALUES = st.one_of(
    DATA.map(lambda data: serialize_value(data, repr)),
    st.builds(OmittedValue, STRINGS),
    st.builds(RemoteObject, COUNTS, st.lists(STRINGS, max_size=2), STRINGS, st.lists(STRINGS, max_size=2)),
    st.sampled_from([UNSET, CallbackRef(0), ArgumentRef(1)]),
)
FRAMES = st.lists(st.builds(TracebackFrame, NAMES, COUNTS, COUNTS), max_size=3)
EXECUTION_ERRORS = st.builds(
    ExecutionError,
    st.sampled_from(["exception", "timeout", "out-of-time", "syntax-error"]),
    POSITIONS,
    LINES,
    STRINGS,
    STRINGS,
    st.lists(NAMES),
    st.lists(NAMES),
    st.booleans(),
    FRAMES,
)
RUN_OUTPUTS = st.builds(
    RunOutput,
    st.dictionaries(NAMES, VALUES),
    st.dictionaries(NAMES, NAMES),
    st.lists(NAMES),
    st.lists(st.builds(VariableChange, NAMES, POSITIONS, LINES, st.none() | NUMBERS, st.booleans()), max_size=4),
    st.dictionaries(NAMES, st.floats()),
    st.lists(st.builds(StatementOutput, POSITIONS, STRINGS, STRINGS, st.lists(st.binary())), max_size=3),
    st.lists(EXECUTION_ERRORS, max_size=3),
    st.lists(POSITIONS),
    st.lists(LINES),
    st.lists(st.builds(RedirectedPath, STRINGS, STRINGS, LINES), max_size=2),
    st.lists(LINES),
)
RPC_RESPONSES = st.builds(
    RpcResponse,
    VALUES,
    st.none() | st.builds(RaisedException, STRINGS, STRINGS, st.lists(STRINGS, max_size=2), FRAMES),
    st.dictionaries(COUNTS, VALUES, max_size=2),
)


def make_fuzzed_session(draw):
    """Return a fake session that answers each request with an arbitrary reply of the right type."""
    return SimpleNamespace(
        start_run=lambda *_, **__: draw(RUN_OUTPUTS),
        resume_run=lambda *_: draw(RUN_OUTPUTS),
        send_request=lambda *_: draw(RPC_RESPONSES),
        locate_checkpoints=lambda anchors: [
            draw(st.builds(CheckpointCandidates, st.lists(POSITIONS, min_size=1, max_size=2), st.booleans()))
            for _ in anchors
        ],
        used_library=draw(st.booleans()),
        limits=EXERCISE.limits,
        has_terminated_child=False,
        received_bytes=0,
    )


@given(st.data(), st.sampled_from(["manual-metrics", "thresholds"]))
@pytest.mark.slow
def test_arbitrary_well_formed_replies_give_result_and_report(get_grader, data, name):
    grader = get_grader(name)
    with Executor(
        grader.exercise,
        parse_submission("a", CORRECT_NOTEBOOK),
        lambda _: contextlib.nullcontext(make_fuzzed_session(data.draw)),
    ) as executor:
        result = grade_submission(grader.plan, executor)
    assert 0 <= result.score < result.max_score
    assert "\x1b" not in text.format_result_summary(result)
    assert b"\x1b" not in html.render_report(result, grader.exercise)
    assert result.to_json()


@given(RUN_OUTPUTS, st.binary(max_size=8), st.integers(0, 300), st.integers(0, 8))
def test_corrupt_reply_decodes_to_run_output_or_raises_value_error(output, noise, start, deleted_count):
    payload, blobs = wire_format.encode_message(output)
    with contextlib.suppress(ValueError):
        assert isinstance(
            wire_format.decode_message(payload[:start] + noise + payload[start + deleted_count :], blobs, RunOutput),
            RunOutput,
        )
