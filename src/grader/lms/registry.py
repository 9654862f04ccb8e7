"""The supported LMS formats. docs/design.md explains how to add one."""

from grader.lms.base import Lms
from grader.lms.blackboard import Blackboard
from grader.lms.brightspace import Brightspace
from grader.lms.canvas import Canvas
from grader.lms.gradescope import Gradescope
from grader.lms.moodle import Moodle
from grader.lms.plain_directory import PlainDirectory
from grader.lms.pull_directory import CanvasPullLayout, MoodlePullLayout

# In detection order: the most distinctive naming scheme first.
DOWNLOAD_FORMATS = (Gradescope(), Moodle(), Blackboard(), Brightspace(), Canvas())
GRADEBOOK_FORMATS = (Canvas(), Blackboard(), Brightspace(), Moodle())
PULL_LAYOUTS = (CanvasPullLayout(), MoodlePullLayout())
PLAIN_DIRECTORY = PlainDirectory()
LMS_BY_NAME: dict[str, Lms] = {lms.name: lms for lms in (*PULL_LAYOUTS, *DOWNLOAD_FORMATS, PLAIN_DIRECTORY)}
