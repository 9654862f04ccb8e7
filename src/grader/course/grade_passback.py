"""Post a batch's grades to an LMS. Earlier posts are read back from the LMS, so any machine can resume."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from grader.course.batch.output_directory import lock_output_directory
from grader.course.marks_csv.importer import MarksCsvOptions
from grader.course.publishing.publish import publish_outputs
from grader.course.storage.database import PublishedGrade, Store, open_store, require_store
from grader.errors import UsageError
from grader.lms.api_client import (
    GradeUpdate,
    LmsClient,
    RemoteGrade,
    RequestRejectedError,
    UnknownOutcomeError,
    make_retry_policy,
)
from grader.report import text

_SIGNATURE_PATTERN = re.compile(r"\[grader ([0-9a-f]{12}): ([\d.]+)\]")
_MAX_COMMENT_LENGTH = 4_000
WOULD_POST, POSTED, UNCHANGED, FAILED = "would post", "posted", "unchanged", "failed"
_MANUALLY_GRADED, _UNFINISHED = "graded by hand", "unfinished"


@dataclass(frozen=True)
class PushResult:
    """The outcome of pushing one student's grade."""

    student_label: str
    action: str  # WOULD_POST, POSTED, UNCHANGED, FAILED, or the reason for skipping the student
    detail: str = ""


@dataclass(frozen=True)
class _GradeProposal:
    grade: str
    comment: str
    digest: str  # of `grade`, `comment` and the graded attachments' ids
    note: str  # appended to the change that is shown to the instructor


def push_grades(
    client: LmsClient, output_directory: Path, should_post: bool, overwrite: bool, encoding: str | None = None
) -> Iterator[PushResult]:
    """Yield the outcome for each published grade, posting only if `should_post`.

    Outdated outputs are published again first, with `encoding` for a marks CSV that is not in Unicode. `overwrite` also
    replaces grades that were entered in the LMS.
    """
    require_store(output_directory)
    with open_store(output_directory) as store, lock_output_directory(output_directory):
        roster = store.load_roster()
        if roster and store.get_metadata("published") != store.get_revision():
            publish_outputs(store, MarksCsvOptions(encoding))
        is_same_lms = (roster.layout if roster else "canvas") == client.pull_layout.name
        if not is_same_lms or not any(published.attachment_ids for published in store.load_published_grades().values()):
            raise UsageError(f"{output_directory} was not graded from `grader {client.display_name.lower()} pull`.")
        yield from _GradePusher(client, store, overwrite).push_all(should_post)


class _GradePusher:
    def __init__(self, client: LmsClient, store: Store, overwrite: bool) -> None:
        self._client, self._store, self._overwrite = client, store, overwrite
        self._published_grades = store.load_published_grades()
        self._max_grade, self._remote_grades = client.fetch_max_points(), client.list_grades()
        self._groups: defaultdict[str, dict[str, RemoteGrade]] = defaultdict(dict)
        for user_id, remote_grade in self._remote_grades.items():
            if remote_grade and remote_grade.group_id and not remote_grade.blocked_reason:
                self._groups[remote_grade.group_id][user_id] = remote_grade

    def push_all(self, should_post: bool) -> Iterator[PushResult]:
        for user_id, published in self._published_grades.items():
            label = f"{published.name} ({user_id})" if published.name else user_id
            if user_id not in self._remote_grades:
                yield PushResult(label, "not in this assignment")
            elif published.result.score is None:
                yield PushResult(label, f"not graded ({published.result.status})")
            elif not published.is_final:
                yield PushResult(label, "awaiting review" if published.result.review_points else "held back")
            else:
                try:
                    yield PushResult(label, *self._push_grade(user_id, published, should_post))
                except RequestRejectedError as error:
                    yield PushResult(label, FAILED, str(error))

    def _push_grade(self, user_id: str, published: PublishedGrade, should_post: bool) -> tuple[str, str]:
        """Return the `action` and `detail` of the PushResult for `user_id`."""
        remote_grade = self._remote_grades[user_id] or self._client.fetch_grade(user_id)
        proposal = self._build_proposal(published, remote_grade)
        action = self._choose_action(user_id, proposal, remote_grade)
        is_shared = action == WOULD_POST and self._client.is_grade_shared(user_id, proposal.grade)
        if is_shared and (group_conflict := self._find_group_conflict(proposal, remote_grade)):
            return "left alone with their group", group_conflict
        if should_post and action == WOULD_POST:
            action = make_retry_policy(UnknownOutcomeError)(self._refresh_and_post, user_id, published)
        elif action == WOULD_POST:
            self._client.validate_grade(user_id, proposal.grade)
        change = f"{text.format_points(remote_grade.grade) or 'no grade'} to {proposal.grade}{proposal.note}"
        return action, change if action in (WOULD_POST, POSTED) else ""

    def _refresh_and_post(self, user_id: str, published: PublishedGrade) -> str:
        """Fetch the LMS's grade again, post if that is still needed, and return the action.

        The grade may have changed since the listing, and an attempt that timed out may have succeeded.
        """
        remote_grade = self._client.fetch_grade(user_id)
        proposal = self._build_proposal(published, remote_grade)
        if (action := self._choose_action(user_id, proposal, remote_grade)) == WOULD_POST:
            self._client.validate_grade(user_id, proposal.grade)
            page = None
            if published.report_path and self._client.supports_attachments:
                page = (self._store.directory / published.report_path).read_bytes()
            comment = f"{proposal.comment}\n[grader {proposal.digest}: {proposal.grade}]"
            self._save_post_state(user_id, f"{_UNFINISHED} {proposal.grade}")
            updated_grade = self._client.post_grade(user_id, GradeUpdate(proposal.grade, comment, page))
            self._save_post_state(user_id, f"{proposal.digest} {updated_grade.revision}")
            if published.penalty and updated_grade.has_late_penalty and not remote_grade.has_late_penalty:
                # The LMS reveals its own late penalty only once there is a grade. Post again, with the raw score.
                return self._refresh_and_post(user_id, published)
        return POSTED if action in (WOULD_POST, UNCHANGED) else action

    def _build_proposal(self, published: PublishedGrade, remote_grade: RemoteGrade) -> _GradeProposal:
        result = published.result
        paragraphs = [text.format_result_summary(result)[:_MAX_COMMENT_LENGTH]]
        note = ""
        score_fraction = published.score_fraction
        if score_fraction is None:
            score_fraction = (result.score or 0) / (result.max_score or 1)
        if published.penalty and remote_grade.has_late_penalty:
            score_fraction += published.penalty / (result.max_score or 1)
            paragraphs.append(f"{self._client.display_name} takes its own late penalty, so the raw score was posted.")
        if score_fraction > 1 and not self._client.accepts_extra_credit:
            score_fraction, note = 1, f", since {self._client.display_name} takes nothing over the maximum"
        if published.report_path and self._client.supports_attachments:
            paragraphs.append("The attached report has the details.")
        elif published.report_path:
            note += ", with no report, since feedback files are off"
        grade, comment = text.format_points(score_fraction * self._max_grade), "\n\n".join(paragraphs)
        digest = hashlib.sha256(repr((published.attachment_ids, grade, comment)).encode()).hexdigest()[:12]
        return _GradeProposal(grade, comment, digest, note)

    def _choose_action(self, user_id: str, proposal: _GradeProposal, remote_grade: RemoteGrade) -> str:
        """Return WOULD_POST, UNCHANGED, or the reason not to post `proposal`."""
        if remote_grade.file_ids != self._published_grades[user_id].attachment_ids and not remote_grade.blocked_reason:
            return "resubmitted since the pull"
        posted_digest, posted_grade = self._find_last_post(user_id, remote_grade)
        is_same_grade = text.format_points(remote_grade.grade) == proposal.grade
        if is_same_grade and (
            posted_digest == proposal.digest or (remote_grade.comments is None and not posted_digest)
        ):
            return UNCHANGED
        if remote_grade.blocked_reason:
            return remote_grade.blocked_reason
        if not is_same_grade and text.format_points(remote_grade.grade) != posted_grade and not self._overwrite:
            return _MANUALLY_GRADED  # Removing a posted grade in the LMS also counts.
        return WOULD_POST

    def _find_last_post(self, user_id: str, remote_grade: RemoteGrade) -> tuple[str, str]:
        """Return the digest and the grade that were last posted for `user_id`, or two empty strings.

        If the LMS hides comments, the state in the store is used, as long as nobody has saved the grade since.
        """
        if remote_grade.comments is not None:
            signatures = [
                signature for comment in remote_grade.comments for signature in _SIGNATURE_PATTERN.findall(comment)
            ]
            return signatures[-1] if signatures else ("", "")
        posted_digest, _, detail = (self._store.get_metadata(f"posted to {user_id}") or "").partition(" ")
        current_grade = text.format_points(remote_grade.grade)
        if detail == (current_grade if posted_digest == _UNFINISHED else remote_grade.revision):
            return posted_digest, current_grade
        return "", ""

    def _save_post_state(self, user_id: str, state: str) -> None:
        self._store.set_metadata(f"posted to {user_id}", state)

    def _find_group_conflict(self, proposal: _GradeProposal, remote_grade: RemoteGrade) -> str:
        """Return why `proposal` must not be posted, given that it would apply to the whole group, or ""."""
        for member_id, member_grade in self._groups.get(remote_grade.group_id, {}).items():
            published = self._published_grades.get(member_id)
            if published and not published.is_final:
                return f"since {member_id} is held back, and one grade would go to all"
            if published and self._build_proposal(published, member_grade).grade != proposal.grade:
                return f"since {member_id} has earned another grade. {self._client.mixed_group_advice}"
            member_points = text.format_points(member_grade.grade)
            if (
                member_grade.grade not in (None, remote_grade.grade)
                and member_points != proposal.grade
                and member_points != self._find_last_post(member_id, member_grade)[1]
                and not self._overwrite
            ):
                return f"since {member_id} was {_MANUALLY_GRADED}, and one grade would go to all"
        return ""
