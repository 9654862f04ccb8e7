"""Format the results file of a PrairieLearn external grader."""

import json

from grader.ci import result_summary
from grader.result import Result


def format_prairielearn_results(result: Result) -> bytes:
    """Return results.json. An ungraded `result` is marked not gradable, which costs the student no attempt."""
    document: dict[str, object]
    if result.score is None:
        document = {"gradable": False, "format_errors": [result_summary.format_general_feedback(result)]}
    else:
        score, max_score = result_summary.sum_automatic_points(result)
        tests = [
            {
                "name": question.id,
                "description": question.title[:200],
                "points": 0 if question.manual else question.score,
                "max_points": 0 if question.manual else question.max_score,
                "message": result_summary.format_question_feedback(result, question),
            }
            for question in result.questions
        ]
        document = {
            "gradable": True,
            "score": score / max_score if max_score else result_summary.compute_pass_fraction(result),
            "message": result_summary.format_general_feedback(result),
            "tests": tests,
        }
    return json.dumps(document, ensure_ascii=False, indent=1).encode()
