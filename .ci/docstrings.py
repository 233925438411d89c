"""Check that every public function, class and method has a complete docstring in numpydoc's form.

Complete means that it lists its parameters, its result and its errors, and has an example, which pytest runs.
Arguments choose the modules whose names contain them.
"""

import inspect
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from numpydoc.docscrape import get_doc_object
from numpydoc.validate import validate

NAMESPACES = ("", ".compact", ".paper", ".reference", ".verify", ".verify.plots", ".verify.report")
OTHER_NAMES = ("costs.Limits", "learning.model_law.ModelLaw", "network.record.BuildRecord")

# numpydoc's codes: a docstring, with known sections in their order; each parameter described; the result described.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR07", "RT01", "RT03", "YD01"}


def is_ours(value: Any) -> bool:
    """Tell whether the value is a function or a class of the package."""
    definition = inspect.isfunction(value) or inspect.ismethod(value) or inspect.isclass(value)
    return definition and value.__module__.startswith("bspline_nets")


def public_objects() -> Iterator[tuple[str, Any]]:
    """Yield each exported function or class, and each method that such a class defines, with its dotted name."""
    names = [f"bspline_nets.{name}" for name in OTHER_NAMES]
    for namespace in NAMESPACES:
        module = import_module("bspline_nets" + namespace)
        names += [f"{module.__name__}.{name}" for name in module.__all__]
    for name in names:
        module_name, _, attribute = name.rpartition(".")
        value = getattr(import_module(module_name), attribute)
        if not is_ours(value):
            continue
        yield name, value
        for member in vars(value) if inspect.isclass(value) else ():
            method = getattr(value, member)
            if not member.startswith("_") and inspect.isroutine(method) and is_ours(method):
                yield f"{name}.{member}", method


def faults(name: str, value: Any) -> list[str]:
    """List what the docstring lacks."""
    found = [message for code, message in validate(name)["errors"] if code in CHECKS]
    sections = get_doc_object(value, config={"show_class_members": False})
    is_method = "." in value.__qualname__
    if not is_method and not sections["Examples"]:
        found.append("No Examples section")
    if not inspect.isclass(value) and "raise " in inspect.getsource(value) and not sections["Raises"]:
        found.append("It raises an error, but has no Raises section")
    return found


def main() -> int:
    """Print each fault, and return the exit status."""
    chosen = sys.argv[1:] or [""]
    objects = [
        (name, value) for name, value in public_objects() if any(part in value.__module__ for part in chosen)
    ]
    lines = [f"{name}: {fault}" for name, value in objects for fault in faults(name, value)]
    print(*lines, f"{len(lines)} faults in {len(objects)} public docstrings", sep="\n")
    return int(bool(lines))


if __name__ == "__main__":
    sys.exit(main())
