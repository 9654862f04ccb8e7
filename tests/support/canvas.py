"""A mock of Canvas's API and file storage, modelled on Canvas's documentation and source."""

import html
import re
from datetime import datetime
from urllib.parse import parse_qs

from support.mock_lms import MockLms, parse_multipart_form

TOKEN = "7~not-a-real-token"
TEACHER_ID = 1
ASSIGNMENT_PATH = "/api/v1/courses/3/assignments/9"


class MockCanvas(MockLms):
    def __init__(self):
        super().__init__()
        self.submissions, self.files = {}, {}
        self.overrides = []  # each has due_at, and one of student_ids, course_section_id and group_id
        self.assignment = {"points_possible": 20, "grading_type": "points"}
        self.grading_scheme = {}  # grade name -> points
        self.late_policy = None
        self.env = {"CANVAS_URL": self.url, "CANVAS_TOKEN": TOKEN, "CANVAS_COURSE": "3", "CANVAS_ASSIGNMENT": "9"}

    def store_file(self, content):
        self.files[file_id := 500 + len(self.files)] = content
        return file_id

    def add_submission(self, user_id, content=None, name="lab.ipynb", **fields):
        """Create or update the submission of `user_id`. Passing `content` starts a new attempt with that file."""
        empty_submission = {
            "user_id": user_id,
            "user": {"sortable_name": f"Student, No{user_id}"},
            "score": None,
            "grader_id": None,
            "submission_comments": [],
            "attempt": 0,
        }
        submission = self.submissions.setdefault(user_id, empty_submission)
        if content is not None:
            file_id = self.store_file(content)
            submission["attachments"] = [
                {"id": file_id, "display_name": name, "size": len(content), "url": f"{self.url}/files/{file_id}"}
            ]
            submission["attempt"] += 1
        submission |= fields

    def list_write_requests(self):
        return [entry for entry in self.request_log if entry[0] != "GET"]

    def get_assignment(self, query):
        """Return the assignment as a teacher gets it: by default, with the most lenient of all its due dates."""
        dates = [self.assignment.get("due_at")]
        if query.get("override_assignment_dates") != ["false"]:
            dates += [override["due_at"] for override in self.overrides]
        return self.assignment | {"due_at": None if None in dates else max(dates)}

    def add_lateness(self, submission):
        """Return `submission` with the fields that Canvas computes from the overrides and late_policy_status."""
        dates = [
            override["due_at"]
            for override in self.overrides
            if submission["user_id"] in override.get("student_ids", ())
            or override.get("course_section_id", -1) == submission.get("section_id")
            or override.get("group_id", -1) == submission.get("group", {}).get("id")
        ] or [self.assignment.get("due_at")]
        due_at, submitted_at = None if None in dates else max(dates), submission.get("submitted_at")
        status, seconds_late = submission.get("late_policy_status"), 0
        if status == "late":
            seconds_late = submission.get("seconds_late_override", 0)
        elif due_at and submitted_at:
            delay = datetime.fromisoformat(submitted_at) - datetime.fromisoformat(due_at)
            seconds_late = max(0, int(delay.total_seconds()))
        is_late = not submission.get("custom_grade_status_id") and (status == "late" if status else seconds_late > 0)
        return {"cached_due_date": due_at, "seconds_late": seconds_late, "late": is_late} | submission

    def handle_api_request(self, method, path, query, headers, body):
        form = {name: values[0] for name, values in parse_qs(body.decode()).items()}
        if not headers.get("User-Agent") or headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {}, {}
        if path == "/api/v1/users/self":
            return 200, {}, {"id": TEACHER_ID}
        if path == ASSIGNMENT_PATH:
            return 200, {}, self.get_assignment(query)
        if path.endswith("/late_policy") and self.late_policy:
            return 200, {}, {"late_policy": self.late_policy}
        if path.startswith("/files/"):
            return 302, {"Location": self.storage_url + path}, b""
        if path.startswith("/api/v1/files/"):
            return 200, {}, {"id": int(path.rpartition("/")[2])}
        if path == f"{ASSIGNMENT_PATH}/submissions":
            start, submissions = int(query.get("page", [0])[0]), list(self.submissions.values())
            link_headers = (
                {"link": f'<{self.url}{path}?page={start + 2}>; rel="next"'} if submissions[start + 2 :] else {}
            )
            return 200, link_headers, [self.add_lateness(submission) for submission in submissions[start : start + 2]]
        if not (match := re.fullmatch(rf"{ASSIGNMENT_PATH}/submissions/(\d+)(/comments/files)?", path)):
            return 404, {}, {}
        if match[2]:
            upload_params = {"key": "k", "user": match[1]}
            return 200, {}, {"upload_url": f"{self.storage_url}/upload", "upload_params": upload_params}
        submission = self.submissions[int(match[1])]
        if method == "PUT":
            if submission.get("concluded"):
                return 401, {}, {"status": "unauthorized"}
            self.apply_grade(submission, form)
        return 200, {}, self.add_lateness(submission)

    def apply_grade(self, submission, form):
        posted_grade = form["submission[posted_grade]"]
        prefers_points = form.get("prefer_points_over_scheme") == "true"
        grade = float(posted_grade if prefers_points else self.grading_scheme.get(posted_grade, posted_grade))
        members = [submission]
        if self.assignment.get("group_category_id") and not self.assignment.get("grade_group_students_individually"):
            members = [
                candidate for candidate in self.submissions.values() if candidate["group"] == submission["group"]
            ]
        for member in members:
            if member.get("late_deduction"):
                member["points_deducted"] = member["late_deduction"]
            member |= {
                "score": grade - member.get("points_deducted", 0),
                "entered_score": grade,
                "grader_id": TEACHER_ID,
            }
        text = html.unescape(re.sub(r"<[a-zA-Z][^>]*>?", "", form["comment[text_comment]"]))  # parsed as HTML
        file = self.files[int(form["comment[file_ids][]"])].decode()
        submission["submission_comments"].append(
            {"id": len(self.request_log), "author_id": TEACHER_ID, "comment": text, "file": file}
        )

    def handle_storage_request(self, method, path, query, headers, body):
        if headers.get("Authorization"):
            self.leaks.append(path)
        if method == "GET":
            return 200, {}, self.files[int(path.rpartition("/")[2])]
        if list(parts := parse_multipart_form(headers, body)) != ["key", "user", "file"]:
            return 400, {}, {}
        file_id = self.store_file(parts["file"].get_payload(decode=True))
        return 201 if file_id % 2 else 303, {"Location": f"{self.url}/api/v1/files/{file_id}"}, b""
