"""The judge's requests about a question's `forbid` option, and the reply."""

from grader.runtime.protocol import CheckReply, ForbiddenUse, Message


class BeginForbidCheck(Message, frozen=True):
    """Attribute the calls that follow to a new check. The reply is a ForbidReport without a use."""


class FindForbiddenUse(Message, frozen=True):
    """Find a use of `forbidden_names` that the answer needed. The reply is a ForbidReport."""

    forbidden_names: list[str]
    answer_names: list[str]
    other_answer_names: list[str]  # these belong to other questions, whose rules may differ


class ForbidReport(CheckReply, frozen=True):
    use: ForbiddenUse | None = None


ForbidRequest = BeginForbidCheck | FindForbiddenUse
