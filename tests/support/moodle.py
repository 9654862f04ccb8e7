"""A mock of Moodle's web service, modelled on the responses of Moodle 4.3 and 5.1 and on the source of 5.2."""

from urllib.parse import parse_qsl

from support.mock_lms import MockLms, parse_multipart_form

TOKEN = "0123456789abcdef0123456789abcdef"
DUE_TIMESTAMP = 1804986000  # 2027-03-14T01:00:00Z
VERSION_5_1, VERSION_5_2_4 = 2025100610, 2026042004


def create_attempt(status):
    return {
        "files": [],
        "time": DUE_TIMESTAMP,
        "status": status,
        "grade": -1,
        "saved_at": 0,
        "comment": "",
        "feedback": [],
    }


class MockMoodle(MockLms):
    def __init__(self):
        super().__init__()
        self.students, self.files, self.drafts = {}, {}, {}
        self.saved_user_ids = []  # one for each accepted call of mod_assign_save_grade
        self.clock = DUE_TIMESTAMP
        self.assignment = {"id": 2, "cmid": 9, "name": "Lab", "grade": 20, "duedate": DUE_TIMESTAMP}
        self.assignment |= {"attemptreopenmethod": "untilpass", "maxattempts": 1}
        self.version, self.passing_grade = VERSION_5_1, 10
        self.gradebook = {}  # by user; only the latest attempt's grade reaches it
        self.feedback_plugins = ["comments", "file"]
        self.env = {
            "MOODLE_URL": f"{self.url}/moodle",
            "MOODLE_TOKEN": TOKEN,
            "MOODLE_COURSE": "3",
            "MOODLE_ASSIGNMENT": "9",
        }

    def store_file(self, name, content):
        self.files[key := f"/moodle/webservice/pluginfile.php/{len(self.files)}"] = content
        self.clock += 1
        return {
            "filename": name,
            "filepath": "/",
            "filesize": len(content),
            "timemodified": self.clock,
            "fileurl": self.url + key,
        }

    def add_submission(self, user_id, content=None, **fields):
        """Update the latest attempt of `user_id`. Earlier attempts are in its "previous" list."""
        student = self.students.setdefault(user_id, create_attempt("submitted") | {"previous": []})
        if content is not None:
            student |= {"files": [self.store_file("lab.ipynb", content)], "status": "submitted"}
        if "grade" in fields or "comment" in fields:
            self.clock += 1
            student["saved_at"] = self.clock
        student |= fields

    def get_team(self, user):
        if not self.assignment.get("teamsubmission"):
            return [user]
        group = self.students[user].get("group")
        return [member for member, student in self.students.items() if student.get("group") == group]

    def get_attempts(self, user):
        return [*self.students[user]["previous"], self.students[user]]

    def reopen_attempt(self, user):
        for member in self.get_team(user):
            student, attempt = self.students[member], create_attempt("reopened")
            student["previous"].append({key: student[key] for key in attempt})
            student |= attempt

    def handle_api_request(self, method, path, query, headers, body):
        if TOKEN in str(query):
            self.leaks.append(path)
        if path == "/moodle/webservice/upload.php":
            parts = parse_multipart_form(headers, body)
            draft_id = int(parts["itemid"].get_payload()) or len(self.drafts) + 1
            file = self.store_file(parts["file"].get_filename(), parts["file"].get_payload(decode=True))
            self.drafts.setdefault(draft_id, []).append(file)
            return 200, {}, [{"itemid": draft_id}]
        form = dict(parse_qsl(body.decode(), keep_blank_values=True))
        if TOKEN not in (form.get("wstoken"), form.get("token")):
            return 200, {"Content-Type": "application/json"}, {"errorcode": "invalidtoken", "message": "Invalid token"}
        if path in self.files:
            return 303, {"Location": self.storage_url + path}, b""
        return 200, {}, getattr(self, form["wsfunction"])(form)

    def handle_storage_request(self, method, path, query, headers, body):
        if TOKEN in str((query, dict(headers), body)):
            self.leaks.append(path)
        return 200, {}, self.files[path]

    def build_submission_record(self, user, attempt_number=-1):
        attempts = self.get_attempts(self.get_team(user)[0])
        attempt, group = attempts[attempt_number], self.students[user].get("group", 0)
        is_team_submission = self.assignment.get("teamsubmission")
        owner = {"userid": 0, "groupid": group} if is_team_submission else {"userid": user, "groupid": 0}
        return owner | {
            "status": attempt["status"],
            "timemodified": attempt["time"],
            "attemptnumber": attempt_number % len(attempts),
            "plugins": [{"type": "file", "fileareas": [{"files": attempt["files"]}]}],
        }

    def get_grade_record(self, user, attempt_number):
        attempt = self.get_attempts(user)[attempt_number]
        record = {"userid": user, "attemptnumber": attempt_number, "grader": 1}
        return record | {"grade": f"{attempt['grade']:.5f}", "timemodified": attempt["saved_at"]}

    def get_feedback_plugins(self, attempt):
        comment = {"type": "comments", "editorfields": [{"text": attempt["comment"]}]}
        return [comment, {"type": "file", "fileareas": [{"files": attempt["feedback"]}]}]

    def core_course_get_course_module(self, form):
        return {"cm": {"gradepass": f"{self.passing_grade:.2f}"}}

    def core_webservice_get_site_info(self, form):
        return {"version": f"{self.version}.01"}

    def mod_assign_get_assignments(self, form):
        configs = [
            {"subtype": "assignfeedback", "plugin": plugin, "name": "enabled", "value": "1"}
            for plugin in self.feedback_plugins
        ]
        return {"courses": [{"assignments": [self.assignment | {"configs": configs}]}]}

    def mod_assign_list_participants(self, form):
        return [
            {
                "id": user,
                "fullname": f"No{user} O&#039;Student",
                "email": f"s{user}@example.edu",
                "groupid": student.get("group", 0),
            }
            for user, student in self.students.items()
        ]

    def mod_assign_get_participant(self, form):
        return {"duedate": self.students[int(form["userid"])].get("override", DUE_TIMESTAMP)}

    def mod_assign_get_submissions(self, form):
        return {"assignments": [{"submissions": [self.build_submission_record(user) for user in self.students]}]}

    def mod_assign_get_user_flags(self, form):
        flags = [
            {"userid": user, "extensionduedate": student.get("extension", 0)} for user, student in self.students.items()
        ]
        return {"assignments": [{"userflags": flags}]}

    def mod_assign_get_grades(self, form):
        grades = [
            self.get_grade_record(user, len(student["previous"]))
            for user, student in self.students.items()
            if student["saved_at"] >= int(form.get("since", 1))
        ]
        return {"assignments": [{"grades": grades}]}

    def gradereport_user_get_grade_items(self, form):
        items = {user: [{"cmid": 9, "gradeislocked": student.get("locked")}] for user, student in self.students.items()}
        return {"usergrades": [{"userid": user, "gradeitems": grade_items} for user, grade_items in items.items()]}

    def mod_assign_get_submission_status(self, form):
        student = self.students[user := int(form["userid"])]
        kind = "teamsubmission" if self.assignment.get("teamsubmission") else "submission"
        status = {
            "lastattempt": {
                kind: self.build_submission_record(user),
                "gradingstatus": student.get("state", "notmarked"),
            }
        }
        is_visible = not self.assignment.get("markingworkflow") or student.get("state") == "released"
        if student["saved_at"] and is_visible:
            status["feedback"] = {"plugins": self.get_feedback_plugins(student)}
        for number, attempt in enumerate(student["previous"]):
            entry = {"attemptnumber": number, "submission": self.build_submission_record(user, number)}
            if attempt["saved_at"]:
                entry["grade"] = self.get_grade_record(user, number)
                entry["feedbackplugins"] = self.get_feedback_plugins(attempt)
            status.setdefault("previousattempts", []).insert(0, entry)
        return status

    def mod_assign_save_grade(self, form):
        student = self.students[user := int(form["userid"])]
        if student.get("rejects_saves"):
            return {"exception": "moodle_exception", "errorcode": "nopermissions", "message": f"Not with {TOKEN}"}
        self.saved_user_ids.append(user)
        members = self.get_team(user) if form["applytoall"] == "1" else [user]
        for member in members:
            self.apply_grade(member, form)
        attempt_count, method = len(self.get_attempts(user)), self.assignment["attemptreopenmethod"]
        if int(form["attemptnumber"]) in (-1, attempt_count - 1):
            self.gradebook |= {member: self.students[member]["grade"] for member in members}
            has_failed = 0 <= student["grade"] < self.passing_grade
            should_reopen = method == "automatic" or (method == "untilpass" and has_failed)
            if should_reopen and attempt_count != self.assignment["maxattempts"]:
                self.reopen_attempt(user)
        return None

    def apply_grade(self, user, form):
        student, grade = self.students[user], float(form["grade"])
        attempt = self.get_attempts(user)[int(form["attemptnumber"])]
        is_read_only = self.version >= VERSION_5_2_4 and student.get("state") in ("readyforrelease", "released")
        self.clock += 1
        attempt |= {"comment": form["plugindata[assignfeedbackcomments_editor][text]"], "saved_at": self.clock}
        student["state"] = form["workflowstate"]
        if grade <= self.assignment["grade"] and not (
            student.get("locked") or student.get("drops_grades") or is_read_only
        ):
            attempt["grade"] = grade
        if draft := form.get("plugindata[files_filemanager]"):
            attempt["feedback"] = self.drafts[int(draft)]
