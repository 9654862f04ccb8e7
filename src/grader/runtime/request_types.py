"""The union of the judge's requests to a child that has loaded a submission."""

from grader.runtime.forbidden.protocol import ForbidRequest
from grader.runtime.protocol import CreateSnapshot, LocateCheckpoints, ResumeRun, RpcRequest, StartRun, TraceDataFlow
from grader.runtime.testing.protocol import TestRequest

Request = (
    StartRun | ResumeRun | LocateCheckpoints | TraceDataFlow | RpcRequest | CreateSnapshot | TestRequest | ForbidRequest
)
