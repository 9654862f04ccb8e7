"""A sample gradebook export from each LMS. All names and ids are fictional."""

from grader.lms.gradebook import parse_gradebook, read_export
from support import write_files

CANVAS_EXPORT = """Student,ID,SIS User ID,SIS Login ID,Section,Lab 6 (70),Lab 7 (71),Current Score
    Points Possible,,,,,5.00,25.00,(read only)
"Núñez, Inés",101,S01,ines,A,4.00,,80
"Bell, Tom",102,S02,tom,A,,,
"Chu, Wen",103,S03,wen,A,,,
"Diaz, Max",104,S04,max,A,,20.00,
"Eze, Uche",105,S05,uche,A,,EX,
"Fox, Ida",106,S06,ida,A,,3.00,
"Student, Test",999,,x,A,,,
"""
MOODLE_EXPORT = """\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed","Last modified (submission)","Last modified (grade)","Feedback comments"
"Participant 11","Ines O'Neil",i@example.edu,Submitted,,7.50,Yes,-,-,"See me"
"Participant 12","Tom Bell",t@example.edu,Submitted - 2 days late,,7.50,Yes,-,-,
"Participant 13","Wen Chu",w@example.edu,"No submission",5.00,7.50,Yes,-,-,Kept
"""
BLACKBOARD_EXPORT = """"Last Name"\t"First Name"\t"Username"\t"Total [Total Pts: up to 25 Score] |1"\t"Lab_7 [Total Pts: 20 Score] |77"\t"Feedback to Learner"
"Nunez"\t"Ines"\t"i_nunez"\t""\t"Needs Grading"\t"See me"
"Bell"\t"Tom"\t"tbell"\t""\t""\t""
"Chu"\t"Wen"\t"wchu"\t""\t"9"\t""
"""
BRIGHTSPACE_EXPORT = """OrgDefinedId,Username,Last Name,First Name,Lab 7 Points Grade <Numeric MaxPoints:50 Weight:5>,End-of-Line Indicator
#001,#ines,Núñez,Inés,,#
#002,#tom,Bell,Tom,,#
#003,#wen1,Chu,Wen,,#
#004,#wen2,Chu,Wen,,#
"""


def make_gradebook(directory, export, column=None):
    return parse_gradebook(read_export(write_files(directory, {"e.csv": export}) / "e.csv", column, []))
