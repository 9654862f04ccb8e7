"""Format a result as JUnit XML, which GitLab and other CI platforms display."""

from xml.etree import ElementTree

from grader.ci import result_summary
from grader.report import text
from grader.result import Result


def format_junit_xml(result: Result) -> bytes:
    """Return a test case for each question. JUnit has no scores, so each case's name includes the score."""
    suite = ElementTree.Element("testsuite", name=text.to_single_line(result.exercise))
    case_attributes = {"classname": text.to_single_line(result.exercise), "file": text.to_single_line(result.file)}
    for question in result.questions:
        case_name = f"{question.id} ({text.format_question_score(question)})"
        case = ElementTree.SubElement(suite, "testcase", case_attributes, name=case_name)
        if question.status != "passed":
            message = result_summary.format_question_feedback(result, question)
            tag = "skipped" if question.status == "review" else "failure"
            ElementTree.SubElement(case, tag, message=message.partition("\n")[0]).text = message
    if result.score is None:
        case = ElementTree.SubElement(suite, "testcase", case_attributes, name=f"not graded ({result.status})")
        error_element = ElementTree.SubElement(case, "error", message=result.findings[0].title)
        error_element.text = result_summary.format_general_feedback(result)
    count_xpaths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(xpath))) for name, xpath in count_xpaths.items()}
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True))
