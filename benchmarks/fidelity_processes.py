"""Run the fidelity benchmark's commands with limits on time and memory."""

import os
import resource
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

_MEMORY_LIMIT_BYTES = 8 << 30


def limit_memory() -> None:
    """Limit the calling process's data segment. PyTorch maps too much address space for a limit on that."""
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))


def run_command(command: list[str | Path], directory: Path, timeout: float) -> subprocess.CompletedProcess[str]:
    """Run `command` in `directory` with stderr merged into stdout, then kill what remains of its process group.

    Raise TimeoutError after `timeout` seconds.
    """
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output_file,
        subprocess.Popen(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=output_file,
            stderr=subprocess.STDOUT,
            process_group=0,
            preexec_fn=limit_memory,
        ) as process,
    ):
        try:
            exit_status = process.wait(timeout)
        except subprocess.TimeoutExpired as error:
            raise TimeoutError(f"{Path(command[0]).name} {command[1]} timed out after {timeout:.0f} s") from error
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output_file.seek(0)
        return subprocess.CompletedProcess(command, exit_status, output_file.read())
