"""Build reproducible ZIP archives."""

import io
import stat
import zipfile


def build_zip(files: dict[str, bytes]) -> bytes:
    """Return a ZIP of `files` whose bytes depend on nothing else. A file with a shebang is marked executable."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if content.startswith(b"#!") else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
