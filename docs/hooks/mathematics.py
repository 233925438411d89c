"""Turn the formulas of each page into MathML, which a browser draws with no script and no network.

This is a hook of MkDocs. The extension arithmatex has already found the formulas, and kept Markdown out of them.
"""

import html
import re

from latex2mathml.converter import convert
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.pages import Page

FORMULA = re.compile(
    r'<(?P<tag>span|div) class="arithmatex">\\[(\[](?P<latex>.*?)\\[)\]]</(?P=tag)>', re.DOTALL
)
# The converter passes on a command that it does not know, as if it were the name of a variable.
UNKNOWN_COMMAND = re.compile(r"\\[A-Za-z]+")

log = get_plugin_logger("mathematics")


def on_page_content(content: str, page: Page, **_: object) -> str:
    """Replace each formula. An unknown command gives a warning, which fails a strict build."""

    def as_mathml(formula: re.Match[str]) -> str:
        display = "block" if formula["tag"] == "div" else "inline"
        mathml = convert(html.unescape(formula["latex"]), display=display)
        for command in UNKNOWN_COMMAND.findall(mathml):
            log.warning(f"{page.file.src_uri}: cannot draw {command} in {formula['latex']}")
        return mathml

    return FORMULA.sub(as_mathml, content)
