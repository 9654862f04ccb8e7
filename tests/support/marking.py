"""Run `grader mark`, and drive its page in Chromium."""

import subprocess

from playwright.sync_api import expect

from support import GRADER_COMMAND


class MarkingServerProcess:
    """A `grader mark` subprocess for `course`/out. `start` sets `url` to its private link."""

    def __init__(self, course):
        self.course = course
        self.process = None
        self.url = None

    def start(self):
        command = [*GRADER_COMMAND, "mark", "out", "--no-browser"]
        self.process = subprocess.Popen(command, cwd=self.course, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


def press_keys(page, *keys):
    """Send `keys` without delay, then wait until the page is idle.

    A single character or an all-letter string is pressed as a key name. Any other string is typed.
    """
    for key in keys:
        if len(key) == 1 or key.isalpha():
            page.keyboard.press(key)
        else:
            page.keyboard.type(key)
    expect(page.locator("body[aria-busy]")).to_have_count(0)


def click_element(page, name, role="button"):
    """Click the first element that has `name` and `role`, then wait until the page is idle."""
    page.get_by_role(role, name=name).first.click()
    press_keys(page)


def get_element_text(page, selector):
    return " ".join(page.locator(selector).inner_text().split())
