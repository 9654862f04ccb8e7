"""The data model of a course: the roster, the event log, rubrics, the late policy and grades."""
