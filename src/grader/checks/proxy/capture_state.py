"""Detect what a check is capturing around a call, with capsys, `pytest.warns` or `numpy.errstate`."""

import sys
import warnings


class CaptureState:
    """Compares `sys.stdout` and the warning filters with their state at the start of the case."""

    def __init__(self) -> None:
        self._stdout, self._filters = sys.stdout, list(warnings.filters)
        self._filter_list = warnings.filters

    @property
    def is_catching_warnings(self) -> bool:
        return warnings.filters is not self._filter_list or warnings.filters != self._filters

    @property
    def float_errors(self) -> dict[str, str]:
        numpy = sys.modules.get("numpy")
        return {error_type: "raise" for error_type, mode in numpy.geterr().items() if mode == "raise"} if numpy else {}

    def forward_output(self, text: str) -> None:
        """Write the child's output `text` to `sys.stdout`, if the check has redirected it."""
        if text and sys.stdout is not self._stdout:
            sys.stdout.write(text)

    def restore_warning_filters(self) -> None:
        """Undo the check's changes to the warning filters, so that they do not affect the next submission."""
        if warnings.filters is self._filter_list and warnings.filters != self._filters:
            warnings.filters[:] = self._filters  # type: ignore[index]
