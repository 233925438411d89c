"""The diagrams of docs/explanations. The module ``name`` draws docs/diagrams/name.png, by its function ``draw``.

    python -m verification.diagrams [name ...]

redraws the named ones, or all. A module whose name begins with an underscore holds what several of them share.
"""

import importlib
import pkgutil
from pathlib import Path

import matplotlib

from ._style import STYLE

FOLDER = Path(__file__).parents[2] / "docs" / "diagrams"
NAMES = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def save(name: str, folder: Path = FOLDER) -> Path:
    """Draw one diagram into the folder, and return its path."""
    path = folder / f"{name}.png"
    with matplotlib.rc_context(STYLE):
        importlib.import_module(f".{name}", __name__).draw().savefig(path)
    return path
