"""The client for Canvas's REST API."""

import html
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import httpx

from grader.errors import UsageError
from grader.lms.api_client import (
    GradeUpdate,
    LmsClient,
    RateLimitedError,
    RemoteFile,
    RemoteGrade,
    RemoteSubmission,
    RequestRejectedError,
    UnknownOutcomeError,
    make_retry_policy,
)
from grader.lms.base import SubmissionTiming
from grader.lms.pull_directory import CanvasPullLayout

_CURRENT_USER_PATH = "/api/v1/users/self"
_INCLUDE_QUERY = "include[]=user&include[]=submission_comments&include[]=group"


class CanvasClient(LmsClient):
    """Pulls submissions from, and posts grades and comments to, one Canvas assignment."""

    display_name = "Canvas"
    pull_layout = CanvasPullLayout()
    mixed_group_advice = "Have members graded individually"
    _last_fetched_submission: dict[str, Any]  # set by `fetch_grade`, for the `post_grade` that follows

    @property
    def _assignment_path(self) -> str:
        return f"/api/v1/courses/{self.course_id}/assignments/{self.assignment_id}"

    @cached_property
    def _assignment(self) -> dict[str, Any]:
        # By default a teacher gets the most lenient due_at of all the overrides, which would hide every extension.
        return dict(self._fetch_json(f"{self._assignment_path}?override_assignment_dates=false"))

    @cached_property
    def _current_user_id(self) -> int:
        return int(self._fetch_json(_CURRENT_USER_PATH)["id"])

    @cached_property
    def _has_late_policy(self) -> bool:
        try:
            policy = self._fetch_json(f"/api/v1/courses/{self.course_id}/late_policy").get("late_policy") or {}
        except RequestRejectedError:  # the course has none, or this account may not see it
            return False
        return bool(policy.get("late_submission_deduction_enabled") and policy.get("late_submission_deduction", 1))

    def fetch_assignment_key(self) -> str:
        _ = self._assignment  # the request raises if the assignment does not exist
        return f"{self.base_url.host}{self._assignment_path}"

    def iter_submissions(self) -> Iterator[RemoteSubmission]:
        for submission in self._iter_raw_submissions():
            user = submission.get("user") or {}
            submitted_at, extension = _resolve_times(submission, self._assignment.get("due_at") or "")
            timing = SubmissionTiming(
                bool(submission.get("late")), submitted_at, extension, self._has_late_penalty(submission)
            )
            yield RemoteSubmission(
                user_id=str(int(submission["user_id"])),
                name=user.get("sortable_name") or "",
                other_ids=tuple(str(user[name]) for name in ("sis_user_id", "login_id", "email") if user.get(name)),
                files=_parse_attachments(submission),
                text_entry=submission.get("body") or submission.get("url") or "",
                timing=timing,
            )

    def _fetch_content(self, url: str) -> bytes:
        """Download `url`. httpx drops the Authorization header when a redirect leads to another host."""
        return self._get_with_retry(url, follow_redirects=True).content

    def fetch_max_points(self) -> float:
        grading_type = self._assignment.get("grading_type")
        max_points = self._assignment.get("points_possible")
        if grading_type in ("pass_fail", "not_graded") or not max_points:
            raise UsageError(
                f"Canvas assignment {self.assignment_id} is not graded in points "
                f"(grading_type={grading_type!r}, points_possible={max_points}). Change its settings in Canvas."
            )
        return float(max_points)

    def list_grades(self) -> dict[str, RemoteGrade | None]:
        return {
            str(submission["user_id"]): self._parse_remote_grade(submission)
            for submission in self._iter_raw_submissions()
        }

    def fetch_grade(self, user_id: str) -> RemoteGrade:
        path = f"{self._assignment_path}/submissions/{user_id}?{_INCLUDE_QUERY}"
        self._last_fetched_submission = self._fetch_json(path)
        return self._parse_remote_grade(self._last_fetched_submission)

    def post_grade(self, user_id: str, update: GradeUpdate) -> RemoteGrade:
        fields: dict[str, Any] = {
            "submission[posted_grade]": update.grade,
            "prefer_points_over_scheme": "true",  # otherwise "4" could name a grade in a grading scheme
            "comment[text_comment]": html.escape(update.comment, quote=False),  # Canvas parses it as HTML
        }
        if self._last_fetched_submission.get("attempt"):
            fields["comment[attempt]"] = self._last_fetched_submission["attempt"]
        if update.report_html:  # safe to retry: an interrupted upload is not visible to anyone
            retry = make_retry_policy(UnknownOutcomeError, RateLimitedError)
            fields["comment[file_ids][]"] = retry(self._upload_attachment, user_id, update.report_html)
        # Do not retry after an unknown outcome, since a repeated PUT would add a second comment.
        response = make_retry_policy(RateLimitedError)(
            self._send_api_request, "PUT", f"{self._assignment_path}/submissions/{user_id}", data=fields
        )
        return self._parse_remote_grade(self.parse_json(response))

    def handle_unauthorized(self, url: httpx.URL) -> None:
        """Check the token, since Canvas also answers 401 for a single student who cannot be graded."""
        if url.path in (_CURRENT_USER_PATH, self._assignment_path, f"{self._assignment_path}/submissions"):
            raise UsageError("Canvas rejected the token: it has expired, or may not grade in this course.")
        self._fetch_json(_CURRENT_USER_PATH)

    def _parse_remote_grade(self, submission: dict[str, Any]) -> RemoteGrade:
        # Keep only the comments by the token's account, since a student could imitate their text.
        comments = [
            comment
            for comment in submission.get("submission_comments") or ()
            if comment.get("author_id") == self._current_user_id
        ]
        file_ids = sorted(file.id for file in _parse_attachments(submission))
        is_graded_individually = self._assignment.get("grade_group_students_individually")
        is_group_grade = self._assignment.get("group_category_id") and not is_graded_individually
        return RemoteGrade(
            file_ids=file_ids,
            grade=_parse_entered_score(submission),
            comments=[comment["comment"] for comment in sorted(comments, key=lambda comment: comment["id"])],
            blocked_reason="excused" if submission.get("excused") else "",
            group_id=str((submission.get("group") or {}).get("id") or " ".join(file_ids)) if is_group_grade else "",
            has_late_penalty=self._has_late_penalty(submission),
        )

    def _has_late_penalty(self, submission: dict[str, Any]) -> bool:
        return bool(submission.get("points_deducted") or (submission.get("late") and self._has_late_policy))

    def _iter_raw_submissions(self) -> Iterator[dict[str, Any]]:
        """Yield the JSON of every submission, following the pagination links."""
        url, visited_urls = f"{self._assignment_path}/submissions?per_page=100&{_INCLUDE_QUERY}", set()
        while url and url not in visited_urls:
            visited_urls.add(url)
            response = self._get_with_retry(url)
            yield from self.parse_json(response)
            url = response.links.get("next", {}).get("url", "")
            if url and not self.is_same_origin(self.base_url.join(url)):
                raise RequestRejectedError(
                    f"Canvas's next page is on another origin (host {self.base_url.join(url).host}). "
                    "Check that --url is the site's own address."
                )

    def _upload_attachment(self, user_id: str, content: bytes) -> int:
        """Upload `content` as feedback.html for a comment to `user_id`, and return the file's id."""
        metadata = {"name": "feedback.html", "size": len(content), "content_type": "text/html"}
        path = f"{self._assignment_path}/submissions/{user_id}/comments/files"
        upload_target = self.parse_json(self._send_api_request("POST", path, data=metadata))
        upload_url = self.base_url.join(upload_target["upload_url"])
        # httpx sends `files` after `data`, which is the order that the storage host requires.
        files = {"file": ("feedback.html", content, "text/html")}
        response = self.send_request("POST", upload_url, data=upload_target["upload_params"], files=files)
        if location := response.headers.get("Location"):
            response = self._send_api_request("GET", str(response.url.join(location)))
        return int(self.parse_json(response)["id"])

    def _fetch_json(self, path: str) -> Any:
        return self.parse_json(self._get_with_retry(path))

    def _get_with_retry(self, path: str, **options: Any) -> httpx.Response:
        retry = make_retry_policy(UnknownOutcomeError, RateLimitedError)
        return retry(self._send_api_request, "GET", path, **options)

    def _send_api_request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request to `path`, which may be a full URL. Include the token only for the Canvas site itself."""
        url = self.base_url.join(path)
        headers = {"Authorization": f"Bearer {self._token}"} if self.is_same_origin(url) else {}
        return self.send_request(method, url, headers=headers, **options)


def _resolve_times(submission: dict[str, Any], base_due_at: str) -> tuple[str, str]:
    """Return the submission time and the student's own deadline. Either is "" if there is none.

    `cached_due_date` is the due date after student, section and group overrides. `base_due_at` is the one before them.
    """
    submitted_at, due_at = submission.get("submitted_at") or "", submission.get("cached_due_date") or ""
    extension = due_at if due_at > base_due_at else ""  # Canvas writes every time in UTC
    has_manual_status = submission.get("late_policy_status") or submission.get("custom_grade_status_id")
    is_due_date_removed = base_due_at and not due_at
    if not submitted_at or not (has_manual_status or is_due_date_removed):
        return submitted_at, extension
    if not (submission.get("late") and submission.get("seconds_late")):
        return submitted_at, submitted_at
    # A teacher has entered the delay. Move the deadline if it is shorter than the real one, else the submission time.
    delay = timedelta(seconds=submission["seconds_late"])
    deadline = datetime.fromisoformat(submitted_at) - delay
    if due_at and deadline < datetime.fromisoformat(due_at):
        return (datetime.fromisoformat(due_at) + delay).isoformat(), extension
    return submitted_at, deadline.isoformat()


def _parse_attachments(submission: dict[str, Any]) -> list[RemoteFile]:
    return [
        RemoteFile(
            str(int(attachment["id"])),
            attachment["display_name"].replace("/", "_"),
            attachment.get("size") or 0,
            attachment.get("url", ""),
        )
        for attachment in submission.get("attachments") or ()
    ]


def _parse_entered_score(submission: dict[str, Any]) -> float | None:
    """Return the score before late deductions. Return None if there is none, or the missing-work policy set it."""
    score = submission.get("score")
    is_grader_id_reliable = "grader_id" in submission or submission.get("grade_matches_current_submission") is False
    if score is None or (is_grader_id_reliable and submission.get("grader_id") is None):
        return None
    if submission.get("entered_score") is not None:
        return float(submission["entered_score"])
    return float(score + (submission.get("points_deducted") or 0))
