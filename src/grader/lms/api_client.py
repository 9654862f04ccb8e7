"""The interface that `pull` and `push` need from an LMS's API, with shared HTTP error handling and retries."""

import ipaddress
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import tenacity

from grader.errors import MachineError, UsageError
from grader.lms.base import SubmissionTiming
from grader.lms.pull_directory import PullLayout

_MAX_ATTEMPTS = 7
_MAX_RETRY_AFTER_SECONDS = 300
_MAX_REASON_LENGTH = 300
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=30)


class TransientError(MachineError):
    """A failure that may be retried, after `retry_after_seconds` at the earliest."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class UnknownOutcomeError(TransientError):
    """A timeout, a dropped connection or a server error: the request may or may not have taken effect."""


class RateLimitedError(TransientError):
    """The LMS refused the request because of a rate limit, so the request had no effect."""


class RequestRejectedError(MachineError):
    """A permanent failure: retrying the same request will not help."""


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), error.retry_after_seconds if isinstance(error, TransientError) else 0)


def make_retry_policy(*error_types: type[Exception]) -> tenacity.Retrying:
    """Return a callable that runs a function, and retries it with exponential backoff on any of `error_types`."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(error_types),
        wait=_compute_retry_delay,
        stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS),
        reraise=True,
    )


@dataclass(frozen=True)
class RemoteFile:
    """A file that the LMS stores."""

    id: str  # decimal digits; changes when the file is resubmitted
    path: str
    size: int  # in bytes; 0 if the LMS gives none
    url: str


@dataclass(frozen=True)
class RemoteSubmission:
    """One student's submission as the LMS lists it. `files` and `text_entry` are empty if nothing was submitted."""

    user_id: str
    name: str
    other_ids: tuple[str, ...] = ()
    files: list[RemoteFile] = field(default_factory=list)
    text_entry: str = ""  # text or a URL that was submitted instead of files
    timing: SubmissionTiming = field(default_factory=SubmissionTiming)
    problem: str = ""  # why the submission must not be downloaded


@dataclass(frozen=True)
class RemoteGrade:
    """One student's current grade in the LMS."""

    file_ids: list[str]  # the ids of the submitted files, sorted
    grade: float | None  # as entered, before the LMS's own late penalty
    comments: list[str] | None  # written by the token's account, oldest first; None if they cannot be read
    revision: str = ""  # changes whenever the grade is saved
    blocked_reason: str = ""  # why no grade may be posted, even with --overwrite
    group_id: str = ""  # set if grading one member of the group can grade all of them
    has_late_penalty: bool = False


@dataclass(frozen=True)
class GradeUpdate:
    """A grade to post, with its feedback."""

    grade: str
    comment: str  # plain text
    report_html: bytes | None


class LmsClient:
    """The base class of an API client for one assignment. `timeout` is in seconds, for each request."""

    display_name = ""
    pull_layout: PullLayout
    accepts_extra_credit = True
    supports_attachments = True
    mixed_group_advice = ""  # shown when a group's members have earned different grades

    def __init__(self, url: str, token: str, course_id: int, assignment_id: int, timeout: float) -> None:
        self.base_url = _parse_base_url(url, self.display_name)
        self.course_id = course_id
        self.assignment_id = assignment_id
        if not (token.isascii() and token.isprintable()):
            raise UsageError(
                f"{self.display_name.upper()}_TOKEN has non-ASCII or control characters. Copy the token again."
            )
        self._token = token
        self._http = httpx.Client(timeout=timeout, headers={"User-Agent": "ml-grader"})

    def close(self) -> None:
        self._http.close()

    def fetch_assignment_key(self) -> str:
        """Return a string that identifies the site and the assignment. Raise if the assignment does not exist."""
        raise NotImplementedError

    def iter_submissions(self) -> Iterator[RemoteSubmission]:
        """Yield a submission for every student in the assignment, including students who submitted nothing."""
        raise NotImplementedError

    def download_file(self, file: RemoteFile) -> bytes:
        """Return the content of `file`. Check its size, since a sign-in page also arrives with HTTP 200."""
        content = self._fetch_content(file.url)
        if file.size and len(content) != file.size:
            raise RequestRejectedError(
                f"{self.display_name} sent {len(content)} bytes for {file.path}, which has {file.size}. "
                "That may be a sign-in page: check that the token can download files, and run this again."
            )
        return content

    def _fetch_content(self, url: str) -> bytes:
        raise NotImplementedError

    def fetch_max_points(self) -> float:
        """Return the assignment's maximum grade. Raise UsageError unless it is graded in points."""
        raise NotImplementedError

    def list_grades(self) -> dict[str, RemoteGrade | None]:
        """Map every student's user id to the current grade, or to None if that requires a `fetch_grade` call."""
        raise NotImplementedError

    def fetch_grade(self, user_id: str) -> RemoteGrade:
        """Return the current grade of `user_id`, from a new request."""
        raise NotImplementedError

    def is_grade_shared(self, user_id: str, grade: str) -> bool:
        """Return whether posting `grade` for `user_id` also sets it for everyone with that `RemoteGrade.group_id`."""
        return True

    def validate_grade(self, user_id: str, grade: str) -> None:
        """Raise RequestRejectedError if posting `grade` is unsafe, as of the last `fetch_grade` for `user_id`."""

    def post_grade(self, user_id: str, update: GradeUpdate) -> RemoteGrade:
        """Post `update` and return the resulting grade. Call this directly after `fetch_grade(user_id)`.

        After an UnknownOutcomeError, the caller must fetch the grade again to decide whether to retry.
        """
        raise NotImplementedError

    def is_same_origin(self, url: httpx.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.base_url.scheme, self.base_url.host, self.base_url.port)

    def send_request(self, method: str, url: httpx.URL, **options: Any) -> httpx.Response:
        """Send one request, without retrying. Raise a TransientError or RequestRejectedError if it fails."""
        # Omit the query string, which can hold a secret.
        description = f"{method} {url.path if self.is_same_origin(url) else url.host}"
        try:
            response = self._http.request(method, url, **options)
        except httpx.HTTPError as error:
            raise UnknownOutcomeError(
                f"{self.display_name} did not answer ({description}: {type(error).__name__})."
            ) from None
        status = response.status_code
        if status == 429 or (status == 403 and "Rate Limit Exceeded" in response.text):
            message = f"{self.display_name} is limiting requests. Run this again later."
            raise RateLimitedError(message, self._parse_retry_after(response))
        if status == 401 and self.is_same_origin(url):
            self.handle_unauthorized(url)
        if status >= 500 or status == 408:
            raise UnknownOutcomeError(
                f"{self.display_name} answered {status} to {description}.", self._parse_retry_after(response)
            )
        if status >= 400:
            reason = self._extract_reason(response)
            raise RequestRejectedError(
                f"{self.display_name} answered {status} to {description}{f': {reason}' if reason else ''}."
            )
        return response

    def _parse_retry_after(self, response: httpx.Response) -> float:
        """Return the Retry-After header in seconds, or 0. Raise MachineError if that is too long to wait."""
        header = response.headers.get("Retry-After", "").strip()
        if header.isdecimal():
            seconds = float(header[:12])
        else:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else 0
        if seconds > _MAX_RETRY_AFTER_SECONDS:
            raise MachineError(
                f"{self.display_name} answered {response.status_code}, and asks for no requests in the next "
                f"{math.ceil(seconds)} s. Run this again after that."
            )
        return seconds

    def _extract_reason(self, response: httpx.Response) -> str:
        """Return the text in a JSON error body. Ignore another host's body, which may quote a signed URL."""
        try:
            body = response.json() if self.is_same_origin(response.url) else None
        except ValueError:
            return ""
        return self.sanitize_message("; ".join(dict.fromkeys(_collect_strings(body))))

    def sanitize_message(self, message: str) -> str:
        """Remove the token from a `message` that the LMS sent, and truncate it."""
        return " ".join(message.replace(self._token, "[token]").split())[:_MAX_REASON_LENGTH].rstrip(".")

    def handle_unauthorized(self, url: httpx.URL) -> None:
        """Handle HTTP 401 from `url`: raise UsageError if the token is at fault, and not only this request."""

    def parse_json(self, response: httpx.Response) -> Any:
        """Return the decoded body of `response`. Raise RequestRejectedError unless it is JSON with a 2xx status."""
        try:
            return response.raise_for_status().json()
        except (ValueError, httpx.HTTPStatusError):
            raise RequestRejectedError(
                f"{response.url.host} did not answer as {self.display_name}'s API does. Check --url."
            ) from None


def _collect_strings(value: Any) -> list[str]:
    """Return every string value in the decoded JSON `value`, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _collect_strings(item)]
    return [value] if isinstance(value, str) else []


def _parse_base_url(url: str, display_name: str) -> httpx.URL:
    """Parse `url`, whose scheme defaults to https. Raise UsageError for any other scheme, except on loopback."""
    try:
        base_url = httpx.URL(url if "://" in url else f"https://{url}")
        host = base_url.host
        if host and (base_url.scheme == "https" or host == "localhost" or ipaddress.ip_address(host).is_loopback):
            return base_url
    except (httpx.InvalidURL, ValueError):
        pass
    raise UsageError(
        f"--url must be the https address of your {display_name} site, so that the token is not sent unencrypted."
    )
