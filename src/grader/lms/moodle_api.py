"""The client for Moodle assignments. It uses only functions that Moodle's mobile app service includes."""

import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property

from grader.errors import UsageError
from grader.lms.api_client import (
    GradeUpdate,
    LmsClient,
    RemoteGrade,
    RemoteSubmission,
    RequestRejectedError,
)
from grader.lms.base import SubmissionTiming
from grader.lms.moodle_attempts import AttemptHistory, Json, get_text, list_files, parse_history
from grader.lms.moodle_reopening import ReopenPolicy
from grader.lms.moodle_service import MoodleService
from grader.lms.pull_directory import MoodlePullLayout

_REPORT_FILE_NAME = "feedback.html"
_COMMENT_HEADER = "<p>Automatic feedback</p>"
_GENERATED_COMMENT_PATTERN = re.compile(rf"{_COMMENT_HEADER}.*\[grader \w+: [\d.]+\](</p>)?", re.DOTALL)
_READ_ONLY_STATES = {"readyforrelease": "Ready for release", "released": "Released"}
_READ_ONLY_SINCE_VERSION = 2026042004  # Moodle 5.2.4


class MoodleClient(LmsClient):
    """Pulls submissions from, and posts grades and feedback to, one Moodle assignment."""

    display_name = "Moodle"
    pull_layout = MoodlePullLayout()
    accepts_extra_credit = False
    mixed_group_advice = "Grading one member would reopen the attempt for all, so grade this group in Moodle"

    def __init__(self, url: str, token: str, course_id: int, assignment_id: int, timeout: float) -> None:
        super().__init__(url, token, course_id, assignment_id, timeout)
        self._service = MoodleService(self, token)
        # The rows of `mod_assign_get_grades`, by user id and attempt number.
        self._grade_records: dict[str, dict[int, Json]] = {}
        self._latest_grade_time = 0  # the greatest "timemodified" in `_grade_records`
        # Each user's attempts, as of the last `fetch_grade` for that user.
        self._histories: dict[str, AttemptHistory] = {}

    @cached_property
    def _assignment(self) -> Json:
        """Find `assignment_id` as a course module id, which is in the page's URL, or else as a web service id."""
        courses = self._service.call_function("mod_assign_get_assignments", {"courseids[0]": self.course_id})["courses"]
        assignments: list[Json] = [assignment for course in courses for assignment in course["assignments"]]
        for key in ("cmid", "id"):
            for assignment in assignments:
                if assignment.get(key) == self.assignment_id:
                    return assignment
        choices = "".join(f"\n  {assignment.get('cmid')}: {assignment.get('name')}" for assignment in assignments)
        raise UsageError(
            f"This account has no assignment {self.assignment_id} in Moodle course {self.course_id}.{choices}"
        )

    @cached_property
    def _reopen_policy(self) -> ReopenPolicy:
        return ReopenPolicy(self._service, self._assignment)

    @cached_property
    def _participants(self) -> list[Json]:
        arguments = {"assignid": self._assignment["id"], "groupid": 0, "filter": "", "includeenrolments": 0}
        return list(self._service.call_function("mod_assign_list_participants", arguments))

    @cached_property
    def _user_flags(self) -> dict[str, Json]:
        return {str(flags["userid"]): flags for flags in self._fetch_records("mod_assign_get_user_flags", "userflags")}

    @cached_property
    def _locked_user_ids(self) -> set[str]:
        """Return the users whose grade is locked or overridden in the gradebook."""
        arguments = {"courseid": self.course_id}
        try:
            report = self._service.call_function("gradereport_user_get_grade_items", arguments)["usergrades"]
        except RequestRejectedError:  # a lock is then detected only when Moodle drops a posted grade
            return set()
        return {
            str(student["userid"])
            for student in report
            for item in student["gradeitems"]
            if item.get("cmid") == self._assignment["cmid"]
            and (item.get("gradeislocked") or item.get("gradeisoverridden"))
        }

    @cached_property
    def _group_ids(self) -> dict[str, str]:
        """Map users to group ids, if saving one member's grade can reopen the attempt for the group."""
        if not (self._assignment.get("teamsubmission") and self._reopen_policy.is_enabled):
            return {}
        return {str(user["id"]): str(user["groupid"]) for user in self._participants if user.get("groupid")}

    @cached_property
    def _version(self) -> float:
        return float(self._service.call_function("core_webservice_get_site_info", {}).get("version") or 0)

    @cached_property
    def supports_attachments(self) -> bool:  # type: ignore[override]
        return self._is_feedback_plugin_enabled("file")

    def fetch_assignment_key(self) -> str:
        return f"{self.base_url.host}{self.base_url.path.rstrip('/')}/assign/{self._assignment['id']}"

    def iter_submissions(self) -> Iterator[RemoteSubmission]:
        owner_key = "groupid" if self._assignment.get("teamsubmission") else "userid"
        submissions = self._fetch_records("mod_assign_get_submissions", "submissions")
        by_owner = {
            submission[owner_key]: submission
            for submission in submissions
            if owner_key == "userid" or not submission["userid"]
        }
        for student in self._participants:
            user_id = str(int(student["id"]))
            owner_id = student.get("groupid", 0) if owner_key == "groupid" else student["id"]
            submission = by_owner.get(owner_id, {})
            if submission.get("attemptnumber") and submission["status"] != "submitted":
                # The listing has only the latest attempt.
                submission = self._fetch_history(user_id).submitted.submission
            files, problem = list_files(submission), ""
            if files and not owner_id:
                problem = "they are in no group, so whose work it is cannot be told"
            elif files and submission["status"] != "submitted":
                problem = "it is still a draft"
            other_ids = tuple(str(student[name]) for name in ("username", "email", "idnumber") if student.get(name))
            timing = self._fetch_timing(user_id, submission["timemodified"]) if files else SubmissionTiming()
            name = html.unescape(student["fullname"])
            yield RemoteSubmission(user_id, name, other_ids, files, get_text(submission), timing, problem)

    def _fetch_content(self, url: str) -> bytes:
        return self._service.fetch_file(url)

    def fetch_max_points(self) -> float:
        if self._assignment["grade"] <= 0:
            raise UsageError(
                f"Moodle assignment {self.assignment_id} is not graded in points. Set its grade type to Point."
            )
        return float(self._assignment["grade"])

    def list_grades(self) -> dict[str, RemoteGrade | None]:
        user_ids = [str(participant["id"]) for participant in self._participants]
        return {user_id: self.fetch_grade(user_id) if user_id in self._group_ids else None for user_id in user_ids}

    def fetch_grade(self, user_id: str) -> RemoteGrade:
        history = self._histories[user_id] = self._fetch_history(user_id)
        graded_attempt, is_hidden = history.graded, history.is_feedback_hidden
        blocked_reason = "locked or overridden in the gradebook" if user_id in self._locked_user_ids else ""
        if is_hidden and graded_attempt.grade is None:
            blocked_reason = "may have unreleased feedback by hand"
        are_comments_readable = not is_hidden and self._is_feedback_plugin_enabled("comments")
        record = graded_attempt.grade_record
        return RemoteGrade(
            file_ids=sorted(file.id for file in list_files(history.submitted.submission)),
            grade=graded_attempt.grade,
            comments=[get_text(graded_attempt.feedback)] if are_comments_readable else None,
            revision=f"{record.get('timemodified')}-{record.get('grader')}-{graded_attempt.grade}",
            blocked_reason=blocked_reason,
            group_id=self._group_ids.get(user_id, ""),
        )

    def is_grade_shared(self, user_id: str, grade: str) -> bool:
        """Return True if `grade` may reopen a group's attempt.

        All members must then be graded in one request, or the other members' grades would not reach the gradebook.
        """
        return user_id in self._group_ids and self._reopen_policy.can_reopen(self._histories[user_id], grade)

    def validate_grade(self, user_id: str, grade: str) -> None:
        history = self._histories[user_id]
        if _is_same_grade(history.graded.grade, grade):
            return
        old_grade = "no grade" if history.graded.grade is None else f"{history.graded.grade:g}"
        prefix = f"Cannot change {old_grade} to {grade}"
        if (state := _READ_ONLY_STATES.get(history.workflow_state)) and self._version >= _READ_ONLY_SINCE_VERSION:
            raise RequestRejectedError(
                f"{prefix}: a grade is read-only in the state {state}. Set it back to In review."
            )
        if self._reopen_policy.can_forfeit_open_attempt(history, grade):
            raise RequestRejectedError(
                f"{prefix}: attempt {history.latest.number + 1} is open, and saving a grade on it could close it. "
                "Enter the grade in Moodle."
            )
        if self.is_grade_shared(user_id, grade):
            members = [member for member, group in self._group_ids.items() if group == self._group_ids[user_id]]
            if len({_summarize_manual_feedback(self._fetch_history(member)) for member in members}) > 1:
                raise RequestRejectedError(
                    f"{prefix}: a group member has their own feedback comment or workflow state, "
                    f"which a grade for the whole group would replace. {self.mixed_group_advice}."
                )

    def post_grade(self, user_id: str, update: GradeUpdate) -> RemoteGrade:
        """Save the grade before the feedback, since Moodle keeps feedback even when it silently drops the grade."""
        history = self._histories[user_id]
        if not _is_same_grade(history.graded.grade, update.grade):
            options = {"applytoall": int(self.is_grade_shared(user_id, update.grade))}
            self._save_grade(user_id, history.latest.number, update.grade, get_text(history.latest.feedback), options)
            attempt = history.latest
            if not _is_same_grade(self._fetch_history(user_id).get_attempt(attempt.number).grade, update.grade):
                raise RequestRejectedError(
                    f"Moodle did not take the grade {update.grade}. "
                    "It may be locked, out of range, or given by a rubric."
                )
        else:
            attempt = history.graded
        comment_html = "<br>".join(html.escape(line) for line in update.comment.split("\n"))
        manual_comment = _GENERATED_COMMENT_PATTERN.sub("", get_text(attempt.feedback))
        comment = f"{manual_comment}{_COMMENT_HEADER}<p>{comment_html}</p>"
        draft_id = update.report_html and self._upload_draft(attempt.feedback, update.report_html)
        options = {"plugindata[files_filemanager]": draft_id} if draft_id else {}
        self._save_grade(user_id, attempt.number, update.grade, comment, options)
        return self.fetch_grade(user_id)

    def _save_grade(self, user_id: str, attempt_number: int, grade: str, comment: str, options: Json) -> None:
        """Save on `attempt_number`, never on -1 (the latest), so that a retry cannot grade a newly opened attempt."""
        arguments = {
            "assignmentid": self._assignment["id"],
            "userid": user_id,
            "grade": grade,
            "attemptnumber": attempt_number,
            "addattempt": 0,
            "applytoall": 0,
            "workflowstate": self._histories[user_id].workflow_state,
            "plugindata[assignfeedbackcomments_editor][text]": comment,
            "plugindata[assignfeedbackcomments_editor][format]": 1,  # HTML
        }
        self._service.call_function("mod_assign_save_grade", arguments | options)

    def _upload_draft(self, feedback: Json, report_html: bytes) -> int:
        """Upload `report_html` with the other files of `feedback`, which a draft replaces. Return the draft's id."""
        files = [
            (file.path, self.download_file(file)) for file in list_files(feedback) if file.path != _REPORT_FILE_NAME
        ]
        return self._service.upload_draft([*files, (_REPORT_FILE_NAME, report_html)])

    def _fetch_history(self, user_id: str) -> AttemptHistory:
        """Fetch the attempts of `user_id`, and the grade records that have changed since the last call."""
        arguments = {"assignid": self._assignment["id"], "userid": user_id}
        status = self._service.call_function("mod_assign_get_submission_status", arguments)
        for record in self._fetch_records("mod_assign_get_grades", "grades", since=self._latest_grade_time):
            self._grade_records.setdefault(str(record["userid"]), {})[record["attemptnumber"]] = record
            self._latest_grade_time = max(self._latest_grade_time, record["timemodified"])
        return parse_history(status, self._assignment, self._grade_records.get(user_id, {}))

    def _fetch_timing(self, user_id: str, submitted_at: int) -> SubmissionTiming:
        base_due_at = due_at = self._assignment.get("duedate") or 0
        if base_due_at and submitted_at > base_due_at:  # an individual deadline matters only in this case
            arguments = {"assignid": self._assignment["id"], "userid": user_id}
            participant = self._service.call_function("mod_assign_get_participant", arguments)
            extended_due_at = self._user_flags.get(user_id, {}).get("extensionduedate") or 0
            due_at = max(participant.get("duedate") or base_due_at, extended_due_at)
        has_late_penalty = bool(self._assignment.get("gradepenalty"))  # a setting since Moodle 5
        return SubmissionTiming(
            bool(due_at) and submitted_at > due_at,
            _format_timestamp(submitted_at),
            _format_timestamp(due_at) if due_at > base_due_at else "",
            has_late_penalty,
        )

    def _is_feedback_plugin_enabled(self, plugin: str) -> bool:
        expected_setting = {"subtype": "assignfeedback", "plugin": plugin, "name": "enabled", "value": "1"}
        return any(expected_setting.items() <= setting.items() for setting in self._assignment.get("configs", ()))

    def _fetch_records(self, function: str, records_key: str, since: int = 0) -> list[Json]:
        """Call `function` for this assignment, and return the list under `records_key`. `since` is a Unix time."""
        arguments = {"assignmentids[0]": self._assignment["id"]} | ({"since": since} if since else {})
        payload = self._service.call_function(function, arguments)
        if any(warning.get("warningcode") == "1" for warning in payload.get("warnings", ())):
            raise UsageError(f"This account may not grade Moodle assignment {self.assignment_id}.")
        return [record for assignment in payload["assignments"] for record in assignment[records_key]]


def _is_same_grade(stored_grade: float | None, grade: str) -> bool:
    return stored_grade is not None and abs(stored_grade - float(grade)) <= 0.005


def _summarize_manual_feedback(history: AttemptHistory) -> tuple[str, str, bool]:
    """Return what a grade for the whole group overwrites on the latest attempt, apart from this program's comment."""
    comment = _GENERATED_COMMENT_PATTERN.sub("", get_text(history.latest.feedback))
    return comment, history.workflow_state, history.is_feedback_hidden


def _format_timestamp(timestamp: int) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat()
