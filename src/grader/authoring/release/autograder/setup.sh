#!/usr/bin/env bash
# Run once, when Gradescope builds the image. The image's own python3 is left alone: Gradescope's harness uses it.
set -euo pipefail
root="${AUTOGRADER_ROOT:-/autograder}"
source="$root/source"
umask 022
version="$(cat "$source/python-version")"

make_venv() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 13))' 2>/dev/null && "$1" -m venv --clear "$root/venv"; }
make_venv_with_uv() {
    export UV_PYTHON_INSTALL_DIR="$root/python"
    python3 -m pip install --quiet --target "$root/uv" uv &&
        "$root/uv/bin/uv" python install --no-bin "$version" &&
        make_venv "$("$root/uv/bin/uv" python find --managed-python "$version")"
}

make_venv "python$version" || make_venv python3 || make_venv_with_uv
python="$root/venv/bin/python"
# Prefer the author's pinned versions. With other versions, the grader verifies that the recorded values still match.
"$python" -m pip install --quiet --requirement "$source/pinned.txt" ||
    "$python" -m pip install --quiet --requirement "$source/requirements.txt"
packages="$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
cp -R "$source/grader" "$packages/"
chmod -R a+rX "$packages/grader"
"$python" -m compileall -q "$packages/grader"
if ! "$python" -m grader doctor; then
    echo "grader doctor failed, so this image would leave every submission NOT GRADED. The reason is above." >&2
    exit 1
fi
