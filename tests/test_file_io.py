"""`replace_file` is atomic, also among threads."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import linux_only

from grader.file_io import replace_file


@pytest.mark.parametrize("file_count", [1, 8])
def test_concurrent_replacements_never_mix_contents(tmp_path, file_count):
    def replace_repeatedly(thread_index):
        path = tmp_path / str(thread_index % file_count)
        for _ in range(100):
            replace_file(path, path.name.encode() * 10_000)
            assert path.read_bytes() == path.name.encode() * 10_000

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(replace_repeatedly, range(8)))
    assert sorted(os.listdir(tmp_path)) == [str(index) for index in range(file_count)]


@linux_only
@pytest.mark.parametrize(("umask", "expected_mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_new_file_has_the_mode_that_the_umask_gives(tmp_path, umask, expected_mode):
    previous_umask = os.umask(umask)
    try:
        replace_file(tmp_path / "grades.csv", b"")
    finally:
        os.umask(previous_umask)
    assert stat.S_IMODE((tmp_path / "grades.csv").stat().st_mode) == expected_mode


def test_failed_replacement_leaves_no_temporary_file(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(OSError, match="directory"):
        replace_file(tmp_path / "directory", b"")
    assert os.listdir(tmp_path) == ["directory"]
