"""LMS integration: bulk downloads, gradebook files, and the Canvas and Moodle APIs."""
