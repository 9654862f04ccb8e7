"""Tell a student which of the exercise's modules were not handed in, or were taken from a file of another name."""

from pathlib import PurePosixPath

from msgspec.structs import replace

from grader.result import Finding, FindingId
from grader.submission.parser import Module, Submission


def add_module_findings(findings: tuple[Finding, ...], submission: Submission) -> tuple[Finding, ...]:
    """Return `findings` with one for each missing or renamed module of `submission`.

    The finding for a missing module replaces those that point into its stub, which the student did not hand in.
    """
    missing_paths = [module.path for module in submission.modules if not module.submitted_path]
    all_findings = [
        *(_describe_missing_module(path, findings) for path in missing_paths),
        *(finding for finding in findings if finding.file not in missing_paths),
        *(_describe_renamed_module(module) for module in submission.modules if _is_renamed(module)),
    ]
    return tuple(sorted(all_findings, key=lambda finding: finding.is_note)) if submission.modules else findings


def _describe_missing_module(path: str, findings: tuple[Finding, ...]) -> Finding:
    finding = Finding(
        id=FindingId.MISSING_MODULE,
        title=f"{path} was not handed in",
        message=f"There is no `{path}` among your files, so the unfinished one from the starter was used.",
        next_step="Hand it in together with your other files.",
        is_note=True,
    )
    causes = [cause for cause in findings if cause.file == path and not cause.is_note]
    question_ids = tuple(dict.fromkeys(question_id for cause in causes for question_id in cause.questions))
    return (
        replace(finding, question=question_ids[0], questions=question_ids, is_note=False) if question_ids else finding
    )


def _is_renamed(module: Module) -> bool:
    """Return whether `module` comes from a file with another name. An LMS often drops directories, so that is usual."""
    return bool(module.submitted_path) and PurePosixPath(module.submitted_path).name != PurePosixPath(module.path).name


def _describe_renamed_module(module: Module) -> Finding:
    return Finding(
        id="other-name",
        title=f"{module.submitted_path} was graded as {module.path}",
        message=f"The project needs a file called `{module.path}`, and this one was taken to be it.",
        is_note=True,
    )
