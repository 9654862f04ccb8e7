"""Time grader and its peers in one run, and assert every score: python3 tasks.py benchmark [SECTION...]."""

import contextlib
import os
import platform
import sys
import tempfile

import authored_sections
import bundled_sections

SECTIONS = {
    "tuning": authored_sections.benchmark_tuning,
    "loop": authored_sections.benchmark_loop,
    "imported": authored_sections.benchmark_imported_assignment,
    "batches": bundled_sections.benchmark_batches,
    "checks": bundled_sections.benchmark_checks,
    "scale": bundled_sections.benchmark_scale,
}


def main(section_names: list[str]) -> None:
    for name in section_names:
        if name not in SECTIONS:
            sys.exit(f"Unknown section {name!r}. The sections are: {', '.join(SECTIONS)}")
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Case | Time | Ratio |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name in section_names or SECTIONS:
            SECTIONS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
