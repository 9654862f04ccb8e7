"""Render untrusted Markdown as sanitized HTML. Formulas become MathML, so the page needs no script."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import unquote

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from grader.report.text import replace_control_characters

_ALLOWED_TAGS = """a b blockquote br code del div em h1 h2 h3 h4 h5 h6 hr i img li ol p pre s span strong sub sup
table tbody td th thead tr u ul
math menclose merror mfrac mi mn mo mover mpadded mphantom mroot mrow ms mspace msqrt mstyle msub msubsup msup mtable
mtd mtext mtr munder munderover"""
_ALLOWED_ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "math": {"display"},
    "mi": {"mathvariant"},
    "mo": {"stretchy", "fence", "form"},
    "mfrac": {"linethickness"},
    "mover": {"accent"},
}
_MAX_FORMULA_LENGTH = 2_000


def render_markdown(source: str, embedded_images: Mapping[str, str], is_trusted: bool = False) -> Markup:
    """Render `source` as sanitized HTML. `embedded_images` maps image addresses to data URIs.

    Any other image is replaced by a notice and never fetched. If `is_trusted`, https images and headings are kept.
    """
    images = {unquote(address): uri for address, uri in embedded_images.items()}

    def filter_attribute(tag: str, name: str, value: str) -> str | None:
        if name == "src" and is_trusted:
            return images.get(unquote(value)) or (value if value.startswith("https://") else None)
        if name == "src":
            # Embed each image only once, so that repeated references cannot inflate the page.
            return images.pop(unquote(value), None)
        if name == "href" and not value.startswith(("http://", "https://")):
            return None
        return value

    html = _get_parser().render(replace_control_characters(source))
    if not is_trusted:
        # A student's headings would break the page's own heading hierarchy.
        html = re.sub(r"(?i)<(/?)h[1-6]\b[^<>]*>", _replace_heading_tag, html)
    html = html.replace("<th></th>", "<td></td>")
    sanitized_html = nh3.clean(
        html,
        tags=set(_ALLOWED_TAGS.split()),
        attributes=_ALLOWED_ATTRIBUTES,
        attribute_filter=filter_attribute,
        url_schemes={"http", "https", "attachment", "data"},
    )
    return Markup(re.sub(r'<img((?: \w+="[^"]*")*)>', _rewrite_image_tag, sanitized_html))


def _replace_heading_tag(heading_match: re.Match[str]) -> str:
    return "</b></p>" if heading_match[1] else "<p><b>"


def _rewrite_image_tag(image_match: re.Match[str]) -> str:
    attributes = dict(re.findall(r' (\w+)="([^"]*)"', image_match[1]))
    if "src" not in attributes:
        return "<em>[An image belongs here, but it was not handed in or is too large.]</em>"
    return f'<img alt="{attributes.get("alt") or "A pasted image"}" src="{escape(attributes["src"])}">'


@cache
def _get_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=_render_mathml)
    parser.use(amsmath_plugin, renderer=lambda tex: _render_mathml(tex, {"display_mode": True}))
    parser.add_render_rule("html_inline", _render_inline_html)
    return parser


def _render_inline_html(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Escape inline HTML that is not a known tag. Otherwise the sanitizer would strip part of `FP<FN and TP>TN`."""
    content: str = tokens[index].content
    tag = re.fullmatch(r"</?(\w+)\s*/?>|<(\w+)\s[^<>]*=.*|<!--.*", content, re.DOTALL)
    name = tag and (tag[1] or tag[2] or "span").lower()
    return content if name in (*_ALLOWED_TAGS.split(), "font", "center") else str(escape(content))


def _render_mathml(tex: str, options: dict[str, Any]) -> str:
    """Convert `tex` to MathML. Return it as code if it is too long, defines a macro or cannot be converted."""
    # Macro expansion can grow exponentially.
    if len(tex) <= _MAX_FORMULA_LENGTH and "newcommand" not in tex and "\\def" not in tex:
        # latex2mathml's exceptions have no common base class.
        with suppress(Exception):
            return convert(tex, display="block" if options["display_mode"] else "inline")
    return f"<code>{escape(tex)}</code>"
