"""Define the exceptions, classified by who must fix the cause: the user, the exercise's author or the operator."""


class GraderError(Exception):
    """The base of the errors whose message is shown to the user as is, without a traceback."""

    exit_status = 3


class UsageError(GraderError):
    """An argument, or a file that an argument names, is invalid."""

    exit_status = 2


class UnreadableSubmissionError(UsageError):
    """The submitted file cannot be read as a notebook or a script."""


class AmbiguousSubmissionError(UnreadableSubmissionError):
    """Several of a student's files, listed in `candidates`, could be the submission."""

    def __init__(self, message: str, candidates: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates


class ExerciseError(GraderError):
    """The exercise is broken. Never the student's fault."""


class MachineError(GraderError):
    """The grader or its environment failed. Never the student's fault."""


class InterruptedRunError(MachineError):
    """A transient infrastructure failure, such as a process killed from outside or a full disk. A retry may succeed."""


class LibraryMismatchError(ExerciseError):
    """The solution produces different values with the installed libraries than when the exercise was built."""
