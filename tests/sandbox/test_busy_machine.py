"""Time spent waiting for a processor is not charged to a submission, whichever of its threads is waiting."""

import os
import subprocess
import sys
from contextlib import ExitStack

from support import linux_only, make_script, write_files
from support.samples import build_official_grader, make_course_files

from grader.submission.parser import parse_submission

pytestmark = linux_only
POOL_CODE = """import time
from multiprocessing import Pool

def compute_answer(cpu_seconds):
    deadline = time.thread_time() + cpu_seconds
    while time.thread_time() < deadline:
        pass
    return 1

with Pool(1) as pool:
    x = pool.map(compute_answer, [0.4])[0]"""
BUSY_LOOP = "import time\ndeadline = time.monotonic() + 60\nwhile time.monotonic() < deadline:\n    pass"


def test_thread_pool_does_not_time_out_on_contended_core(tmp_path):
    core = {min(os.sched_getaffinity(0))}
    files = make_course_files("def test_x(student):\n    assert student.x == 1", "x = 1")  # with a limit of 1 s
    with build_official_grader(write_files(tmp_path, files), "e") as grader, ExitStack() as stack:
        assert grader.sandbox.server_info
        os.sched_setaffinity(grader.sandbox._launcher.process.pid, core)
        for _ in range(4):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP], start_new_session=True))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, core)
        assert grader.grade_submission(parse_submission("e.py", make_script(POOL_CODE))).status == "passed"
