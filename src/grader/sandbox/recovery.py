"""The policy for retrying a run after its child hung or crashed: what to skip next, and when to give up."""

from dataclasses import dataclass

from msgspec.structs import replace

from grader.runtime.protocol import NO_CELL, ExecutionError, RunOutput, SkipList

MAX_RESTARTS = 12
# Usage of these resources accumulates, so the watchdog may notice the excess one statement late.
_CUMULATIVE_LIMIT_KINDS = ("memory", "disk", "threads")


@dataclass
class RecoveryState:
    """What has hung or crashed on one dataset. Each variant starts from a copy of the base run's state."""

    skip_list: SkipList
    restart_count: int = 0  # children terminated while running or parsing the submission
    terminated_request_count: int = 0  # children terminated while handling a check's request
    is_abandoned: bool = False  # no further run on this dataset will be attempted

    def is_position_uncertain(self, error: ExecutionError) -> bool:
        """Return whether the run must be repeated with pauses to find the statement that caused `error`."""
        return error.kind in _CUMULATIVE_LIMIT_KINDS and not self.skip_list.pause_after_statements

    def set_statement_pauses(self, is_enabled: bool) -> None:
        self.skip_list = replace(self.skip_list, pause_after_statements=is_enabled)

    def skip_failed_code(self, error: ExecutionError, is_out_of_time: bool) -> None:
        """Add the line or statement that caused `error` to `skip_list`, or set `is_abandoned`.

        Once time or restarts run out, the failed statement also becomes the skip list's `last_position`.
        """
        self.restart_count += 1
        skip_list = self.skip_list
        is_budget_exhausted = is_out_of_time or self.restart_count >= MAX_RESTARTS
        if (
            (skip_list.last_position and is_out_of_time)
            or self.restart_count > 2 * MAX_RESTARTS
            or error.position.cell == NO_CELL
        ):
            self.is_abandoned = True
        elif error.in_function and not is_budget_exhausted:
            self.skip_list = replace(skip_list, lines=[*skip_list.lines, error.source_line])
        else:
            self.skip_list = replace(
                skip_list,
                statements=[*skip_list.statements, error.position],
                last_position=error.position if is_budget_exhausted else skip_list.last_position,
            )

    def merge_fatal_errors(self, output: RunOutput, fatal_errors: list[ExecutionError]) -> RunOutput:
        """Return `output` with `fatal_errors` in place of the errors that it reports for skipped statements.

        `blocked_names` is taken from `output`, since only a child that skips a statement knows what stays unset.
        """
        if not self.restart_count:
            return output
        blocked_names = {
            error.position: error.blocked_names
            for error in output.execution_errors
            if error.position in self.skip_list.statements
        }
        errors = [replace(error, blocked_names=blocked_names.get(error.position, [])) for error in fatal_errors]
        errors += [error for error in output.execution_errors if error.position not in blocked_names]
        return replace(output, execution_errors=sorted(errors, key=lambda error: error.position))
