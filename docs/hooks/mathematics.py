"""Turn the formulas of each page into MathML, which a browser draws with no script and no network.

This is a hook of MkDocs. The extension arithmatex has already found the formulas, and kept Markdown out of them.
"""

import html
import re

from math_core import LatexError, LatexToMathML
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.pages import Page

FORMULA = re.compile(
    r'<(?P<tag>span|div) class="arithmatex">\\[(\[](?P<latex>.*?)\\[)\]]</(?P=tag)>', re.DOTALL
)

converter = LatexToMathML(fancy_error=False)
log = get_plugin_logger("mathematics")


def on_page_content(content: str, page: Page, **_: object) -> str:
    """Replace each formula. One that cannot be read gives a warning, which fails a strict build."""

    def as_mathml(formula: re.Match[str]) -> str:
        latex = html.unescape(formula["latex"])
        try:
            return converter.convert_with_local_state(latex, displaystyle=formula["tag"] == "div")
        except LatexError as error:
            log.warning(f"{page.file.src_uri}: cannot draw {latex}: {error}")
            return formula[0]

    return FORMULA.sub(as_mathml, content)
