"""The `grader doctor` command."""

import platform

import typer

_CONFINEMENT_DESCRIPTIONS = {
    "landlock": "Landlock and seccomp",
    "jail": "a separate user in a private root, and seccomp",
    "user": "a separate user and seccomp (world-readable files stay readable)",
    "none": "`grader check` works, but batch and ci need --unconfined",
}


def doctor() -> None:
    """Show this machine's versions, cores, exercises and confinement. Exits 1 if submissions cannot be confined."""
    from grader.course.workers.pools import count_cpus
    from grader.exercise import catalog
    from grader.exercise.library_versions import get_installed_versions
    from grader.sandbox.sandbox import Sandbox

    sandbox = Sandbox([], [])
    try:
        server_info = sandbox.server_info
    finally:
        sandbox.close()
    versions = get_installed_versions()
    libraries = ("ml-grader", "scikit-learn", "numpy", "pandas", "matplotlib", "distributed")
    rows = {
        "Python": f"{platform.python_version()} on {platform.system()} {platform.release()}",
        "Libraries": ", ".join(f"{name} {versions[name]}" for name in libraries if name in versions),
        "Cores": str(count_cpus()),
        "Exercises": ", ".join(catalog.list_available_exercises()),
        "Confinement": f"{server_info.confinement} - {_CONFINEMENT_DESCRIPTIONS[server_info.confinement]}",
        "Not available": server_info.confinement_error,
    }
    for name, value in rows.items():
        if value:
            print(f"{name:<15}{value}")
    raise typer.Exit(int(server_info.confinement == "none"))
