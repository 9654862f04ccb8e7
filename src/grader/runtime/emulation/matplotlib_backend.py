"""A matplotlib backend that puts figures in the report instead of on a screen."""

import io
from typing import Any

import matplotlib
from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from grader.runtime.output_capture import capture

FigureCanvas = FigureCanvasAgg
matplotlib.use = lambda *args, **kwargs: None  # there is no screen for another backend to use


def capture_figure(figure: Figure) -> None:
    """Add `figure` to the captured output as a PNG, or report why it is omitted."""
    if capture.can_add_image():
        png = io.BytesIO()
        try:
            figure.savefig(png, format="png", dpi=min(90, 1400 / max(figure.get_size_inches())), bbox_inches="tight")
            capture.add_image(png.getvalue())
        except Exception as error:  # Jupyter also continues after a drawing error
            message = " ".join(str(error).split())[:200]
            capture.report_omitted_figure(f"it cannot be drawn ({type(error).__name__}: {message})")


def show(*args: Any, **kwargs: Any) -> None:
    """Capture and close all open figures. `pyplot.show` calls this function."""
    if capture.is_under_pytest:  # the figures stay open for the test to inspect, as with the Agg backend
        return
    for manager in Gcf.get_all_fig_managers():
        if isinstance(figure := manager.canvas.figure, Figure) and figure.axes:
            capture_figure(figure)
    Gcf.destroy_all()
