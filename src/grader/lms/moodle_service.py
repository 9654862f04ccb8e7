"""The transport to Moodle's web service: function calls, file transfers and error payloads."""

from typing import Any

import httpx

from grader.errors import UsageError
from grader.lms.api_client import (
    LmsClient,
    RateLimitedError,
    RequestRejectedError,
    UnknownOutcomeError,
    make_retry_policy,
)

_TOKEN_ERROR_CODES = ("invalidtoken", "invalidtimedtoken", "invalidiptoken", "accessexception", "enablewsdescription")
_RESPONSE_SETTINGS = {"moodlewsrestformat": "json", "moodlewssettingraw": "true", "moodlewssettingfileurl": "false"}


class MoodleService:
    """Sends requests through `client`, with `token` in the body and not the URL, so that no server logs the token."""

    def __init__(self, client: LmsClient, token: str) -> None:
        self._client = client
        self._token = token

    def call_function(self, function: str, arguments: dict[str, Any]) -> Any:
        """Call the web service function named `function`, and return its decoded JSON result."""
        form = {"wstoken": self._token, "wsfunction": function} | _RESPONSE_SETTINGS | arguments
        return self._post_to_script("rest/server.php", data=form)

    def fetch_file(self, url: str) -> bytes:
        """Return the content at `url`, which must be on the Moodle site. Follow a redirect without the token."""
        file_url = httpx.URL(url)
        if not self._client.is_same_origin(file_url):
            raise RequestRejectedError(
                f"Moodle's file is on another origin (host {file_url.host}). Check that --url is the site's own address"
            )
        response = self._send_with_retry("POST", file_url, data={"token": self._token})
        if response.has_redirect_location:
            location = response.url.join(response.headers["Location"])
            return self._send_with_retry("GET", location, follow_redirects=True).content
        if "json" in response.headers.get("Content-Type", "") and "Content-Disposition" not in response.headers:
            self._raise_for_error(self._client.parse_json(response))
        return response.content

    def upload_draft(self, files: list[tuple[str, bytes]]) -> int:
        """Upload `files`, which are (path, content) pairs, to a new draft area. Return the draft area's id."""
        draft_id = 0
        for path, content in files:
            directory, _, name = f"/{path}".rpartition("/")
            form = {"token": self._token, "itemid": draft_id, "filepath": f"{directory}/"}
            stored_files = self._post_to_script("upload.php", data=form, files={"file": (name, content)})
            draft_id = stored_files[0].get("itemid", 0)
            if not draft_id:
                raise RequestRejectedError(f"Moodle did not take the file {name}.")
        return draft_id

    def _post_to_script(self, script: str, **options: Any) -> Any:
        base_url = self._client.base_url
        url = base_url.copy_with(path=f"{base_url.path.rstrip('/')}/webservice/{script}", query=None)
        payload = self._client.parse_json(self._send_with_retry("POST", url, **options))
        self._raise_for_error(payload)
        return payload

    def _send_with_retry(self, method: str, url: httpx.URL, **options: Any) -> httpx.Response:
        """Retry even when the outcome is unknown: saving a grade replaces the previous one, so it is idempotent."""
        retry = make_retry_policy(UnknownOutcomeError, RateLimitedError)
        return retry(self._client.send_request, method, url, **options)

    def _raise_for_error(self, payload: Any) -> None:
        """Raise if `payload` describes an error, which Moodle sends with HTTP 200."""
        if not isinstance(payload, dict) or "errorcode" not in payload:
            return
        code = str(payload["errorcode"])
        message = self._client.sanitize_message(str(payload.get("message") or payload.get("error")))
        if code in _TOKEN_ERROR_CODES:
            raise UsageError(f"Moodle rejected the token: {message} ({code}).")
        raise RequestRejectedError(f"Moodle answered: {message} ({code}).")
