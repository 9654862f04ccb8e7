"""Write the finding for a missing answer, including where the student seems to have put it instead."""

import re

from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.evaluation.results import Evaluation
from grader.feedback import assignment_history
from grader.feedback.source_index import SourceIndex
from grader.result import Finding, FindingId
from grader.values.comparison import is_equivalent
from grader.values.type_checks import is_number


def explain_missing_answer(
    name: str, function_name: str, line_text: str, evaluation: Evaluation, source_index: SourceIndex
) -> Finding:
    """Return a finding, without a location, for the missing answer `name`.

    `function_name` is the function that returned nothing, if any. `line_text` is the line that sets `name`, if any.
    """
    exercise, submission = evaluation.base_run.exercise, source_index.submission
    assignment_pattern = rf"\b(def\s+{re.escape(name)}\b|{re.escape(name)}\s*=[ \t]*[^\s.=])"
    starter_lines = {line.strip() for cell in exercise.starter_cells for line in cell.source.split("\n")}
    markdown_lines = [line for cell in submission.text_cells for line in cell.source.split("\n")]
    markdown_text = "\n".join(line for line in markdown_lines if line.strip() not in starter_lines)
    message = f"`{name}` has no value."
    next_step = f"Replace the `...` with your answer, or add a line that sets `{name}`."
    if function_name:
        message = f"`{function_name}` returns nothing."
        next_step = "Replace the `...` with your code, and end it with `return`."
    elif re.match(rf"{re.escape(name)}\s*==", line_text):
        message += " This line compares, and stores nothing."
        next_step = "Use a single = to set it."
    elif assignment_history.get_variable_changes(name, evaluation.base_run) and "(" in line_text:
        message += " This line sets it to None, which is what `print`, or a function with no `return`, gives."
        next_step = "Store the value itself, or end your function with `return`."
    elif other_name := _find_misnamed_answer(name, evaluation):
        message += f" Your `{other_name}` has the right value, but answers are found by name."
        next_step = f"Rename `{other_name}` to `{name}`."
    elif AliasMatcher(exercise.settings.get_answer_rules(name).choices).find_names(markdown_text[:100_000]):
        message += " If your answer is in a markdown (text) cell, the grader cannot mark it there."
        next_step = f"Set `{name}` in a code cell."
    elif re.search(assignment_pattern, markdown_text):
        message += " It is set in a markdown (text) cell, which Python does not run."
        next_step = "Change that cell's type to Code."
    elif re.search(rf"^[ \t]*#[ \t]*{assignment_pattern}", submission.code, re.MULTILINE):
        message += " The line that sets it is a comment."
        next_step = "Remove the # in front of it."
    elif re.search(rf"^[ \t]+{assignment_pattern}", submission.code, re.MULTILINE):
        message += " It is set only inside a function, or in a block that did not run."
        next_step = "Set it at the top level of the file, without indentation."
    return Finding(id=FindingId.UNANSWERED, title=f"{name} is not answered yet", message=message, next_step=next_step)


def explain_unwritten_function(name: str) -> Finding:
    """Return a finding, without a location, for the function `name` of a module, which is still a stub."""
    return Finding(
        id=FindingId.UNANSWERED,
        title=f"{name} is not answered yet",
        message=f"`{name}` still has the starter's placeholder, and a test needs it.",
        next_step="Replace the placeholder, such as `...` or `raise NotImplementedError`, with your code.",
    )


def _find_misnamed_answer(name: str, evaluation: Evaluation) -> str | None:
    """Return a variable that holds no other answer, and has the expected value of `name` in every public run."""
    runs = [run for run in evaluation.public_runs if is_number(run.get_expected(name))]
    if not runs:
        return None
    base_output = evaluation.base_run.output
    for other_name in base_output.float_variables:
        if other_name in base_output.variable_by_answer.values():
            continue
        if all(is_equivalent(run.output.float_variables.get(other_name), run.get_expected(name)) for run in runs):
            return other_name
    return None
