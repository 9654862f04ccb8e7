"""Find the images in text cells: Jupyter attachments, Colab's inline data URIs, and links to submitted files."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Mapping
from urllib.parse import unquote

from grader.submission.script_splitter import Cell

_DATA_URI = re.compile(r"data:image/[\w.+-]{1,20};base64,[A-Za-z0-9+/=]+")
_ATTACHMENT = re.compile(r"""attachment:([^"<>\n]{1,200}?\.\w{3,4}|[\w-]{1,64})(?=[)"'> ])""")
IMAGE_URL_PATTERN = re.compile(r"""(?:!\[[^\[\]]{0,200}\]\(<?|<img [^<>]{0,200}?src=["']?)([^()<>"' \n]{1,200})""")


def embed_attachments(source: str, attachments: object) -> str:
    """Return `source` with each reference to one of `attachments` replaced by a data URI.

    Only the first reference to each attachment is replaced, so that repeated references cannot inflate the text.
    """
    if not isinstance(attachments, dict):
        return source
    unused_attachments = dict(attachments)

    def embed_attachment(match: re.Match[str]) -> str:
        mime_bundle = unused_attachments.pop(match[1], None) or unused_attachments.pop(unquote(match[1]), None)
        for mime_type, lines in mime_bundle.items() if isinstance(mime_bundle, dict) else ():
            data = lines if isinstance(lines, str) else "".join(map(str, lines if isinstance(lines, list) else ()))
            if data.lstrip().startswith("<"):  # SVG is stored as text, not as base64
                return _make_data_uri(mime_type, data.encode(errors="replace"))
            return f"data:{mime_type};base64,{''.join(data.split())}"
        return match[0]

    return _ATTACHMENT.sub(embed_attachment, source)


def extract_inline_images(source: str) -> tuple[str, dict[str, str]]:
    """Return `source` with each data URI replaced by a short URL made from its hash, and the data URIs by URL."""
    images = {}

    def replace_data_uri(match: re.Match[str]) -> str:
        url = f"attachment:{hashlib.sha256(match[0].encode()).hexdigest()[:16]}"
        images[url] = match[0]
        return url

    return _DATA_URI.sub(replace_data_uri, source), images


def find_linked_images(text_cells: list[Cell], helpers: Mapping[str, bytes]) -> dict[str, str]:
    """Return a data URI, by URL, for each image file in `helpers` that `text_cells` link to."""
    images = {}
    unused_files = dict(helpers)
    urls = [url for cell in text_cells for url in IMAGE_URL_PATTERN.findall(cell.source)]
    for url in dict.fromkeys(urls):
        name = unquote(url).removeprefix("./")
        mime_type = mimetypes.guess_type(name)[0] or ""
        if name in unused_files and mime_type.startswith("image/"):
            images[url] = _make_data_uri(mime_type, unused_files.pop(name))
    return images


def _make_data_uri(mime_type: str, content: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(content).decode()}"
