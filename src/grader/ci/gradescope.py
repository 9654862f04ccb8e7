"""Format the results file that Gradescope reads from its autograder."""

import json

from grader.ci import result_summary
from grader.result import Result

_NOT_GRADED_MESSAGE = "NOT GRADED. The 0 that Gradescope shows is a placeholder, and not a mark for this work."


def format_gradescope_results(result: Result) -> bytes:
    """Return results.json. An ungraded `result` gets a labelled 0, since Gradescope shows nothing without a score."""
    tests: list[dict[str, object]] = []
    for question in result.questions:
        test: dict[str, object] = {
            "name": f"{question.id}: {question.title}"[:200],
            "output": result_summary.format_question_feedback(result, question),
        }
        if not question.manual:
            test |= {"score": question.score, "max_score": question.max_score}
            test |= {"status": "passed" if question.status == "passed" else "failed"}
        tests.append(test | {"visibility": "after_published" if question.hidden else "visible"})
    output = result_summary.format_general_feedback(result)
    if result.score is None:
        output = f"{_NOT_GRADED_MESSAGE}\n\n{output}"
        placeholder_test = {"name": "NOT GRADED", "tags": ["not-graded"], "status": "failed", "visibility": "visible"}
        tests = [placeholder_test | {"score": 0, "max_score": 0, "output": output}]
    document = {
        "output": output,
        "output_format": "text",
        "test_output_format": "text",
        "score": result_summary.sum_automatic_points(result)[0],
        "test_name_format": "text",
        "tests": tests,
        "extra_data": {"status": result.status, "graded": result.score is not None},
    }
    return json.dumps(document, ensure_ascii=False, indent=1).encode()
