"""The exercise author's commands: new, import, build, verify and release."""
