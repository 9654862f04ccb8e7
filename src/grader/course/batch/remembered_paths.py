"""Remember the paths of the late policy, the gradebook and the group list from one batch run to the next."""

from pathlib import Path

from grader.course.batch.options import BatchOptions
from grader.course.storage.database import Store
from grader.file_io import get_relative_path

# Metadata keys in results.db.
POLICY_PATH_KEY = "policy file"
GRADEBOOK_PATH_KEY = "gradebook file"
GROUPS_PATH_KEY = "groups file"


def save_input_paths(options: BatchOptions, store: Store) -> None:
    """Save the paths that `options` names, relative to the output directory so that both can be moved together."""
    paths = {
        POLICY_PATH_KEY: options.policy_path,
        GRADEBOOK_PATH_KEY: options.gradebook_path,
        GROUPS_PATH_KEY: options.groups_path,
    }
    for key, path in paths.items():
        if path:
            store.set_metadata(key, get_relative_path(store.directory, path))


def load_input_path(store: Store, key: str) -> Path | None:
    """Return the absolute path saved under `key`, or None if there is none or the file no longer exists."""
    path = (store.directory.resolve() / (store.get_metadata(key) or "")).resolve()
    return path if path.is_file() else None
