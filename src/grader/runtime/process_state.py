"""Save and restore the process-wide state that a run changes, for a process shared by the judge and the child."""

import os
import random
import sys
import tempfile
import warnings

import numpy

from grader.runtime.emulation import path_redirection


class ProcessState:
    """The standard streams, import path, directories, random state and warning filters at construction time."""

    def __init__(self) -> None:
        self._streams = sys.stdin, sys.stdout, sys.stderr
        self._sys_path = sys.path[:]
        self._working_directory = os.getcwd()
        self._random_state = random.getstate(), numpy.random.get_state()
        self._warning_filters = warnings.filters[:]
        self._redirection_directory = path_redirection.run_state.working_directory
        self._temp_directory = tempfile.gettempdir()

    def restore_process(self) -> None:
        path_redirection.pause_redirection()
        sys.stdin, sys.stdout, sys.stderr = self._streams
        sys.path[:], warnings.filters = self._sys_path, self._warning_filters
        os.chdir(self._working_directory)
        random.setstate(self._random_state[0])
        numpy.random.set_state(self._random_state[1])
        path_redirection.run_state.working_directory = self._redirection_directory
        tempfile.tempdir = self._temp_directory
