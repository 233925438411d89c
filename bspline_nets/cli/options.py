"""The lemmas' parameters as options, declared once for the commands that take them."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")]
Plot = Annotated[Path | None, typer.Option(help="Draw a picture into this .png, .pdf or .svg file.")]
Seed = Annotated[int, typer.Option(help="Seed of the search for the worst error.")]


def listed(kind: type) -> Callable[[str], Any]:
    def parse(text: str) -> list:
        try:
            return [kind(item) for item in text.strip("()[] ").replace(",", " ").split()]
        except ValueError:
            raise typer.BadParameter(
                f"{text!r} is not a list of {kind.__name__} values such as 0,-1"
            ) from None

    return parse


_PARAMETERS: dict[str, tuple[Any, str]] = {
    "eps": (float, "The error bound."),
    "construction": (str, "paper or compact; verify checks both by default, and build takes the paper's."),
    "constants": (str, "least (default) or printed."),
    "beta": (str, "The schedule: a number or a formula in t."),
    "t_min": (float, "The first time."),
    "t_max": (float, "The last time."),
    "d": (int, "The dimension (F.2, F.6, F.11, B.3)."),
    "L": (int, "The depth of the identity (F.2)."),
    "a": ([float], "Lower ends of the clip, as in -1,0 (F.4)."),
    "b": ([float], "Upper ends of the clip (F.4)."),
    "lo": (float, "Start of the switch (F.5), or lower limit of 2^k y (B.2)."),
    "hi": (float, "End of the switch (F.5), or upper limit of 2^k y (B.2)."),
    "C": (float, "The bound on |x| (F.6, B.2, B.3)."),
    "powers": ([int], "Exponents, as in 3,2 (F.6, F.9)."),
    "power": (int, "The power of 1/x (F.8)."),
    "A": (float, "The bound on |u| (F.10)."),
    "k": ([int], "The level, or one for each axis (B.2, B.3)."),
    "j": ([int], "The shift along each axis, as in 0,-1 (B.2, B.3)."),
    "l": (int, "The degree of the B-splines."),
    "density": (str, "A name or a formula (A.2-A.4, B.5-B.8, E.1, E.3, 3.1)."),
    "N": (int, "The most B-splines in the density."),
    "s": (float, "The Besov smoothness."),
    "delta": (float, "The paper's delta, which sets t* and a_0."),
    "f": (str, "A formula in x (approximate)."),
    "interval": ([float], "Its interval, as in 0,1."),
    "ambient": (int, "The dimension around the subspace (E.1-E.3)."),
}
_ALIASES = {"l": ["--degree"]}


def with_lemma_parameters(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's ``**parameters`` into options, and pass it only those that were given."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(
            **{
                name: value
                for name, value in arguments.items()
                if value is not None or name not in _PARAMETERS
            }
        )

    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    for name, (kind, text) in _PARAMETERS.items():
        flags = ["--" + name.replace("_", "-"), *_ALIASES.get(name, [])]
        many = {"parser": listed(kind[0]), "metavar": "LIST"} if isinstance(kind, list) else {}
        option = typer.Option(*flags, help=text, **many)  # type: ignore[call-overload]
        annotation = Annotated[(str if many else kind) | None, option]  # type: ignore[valid-type]
        own.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    run.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return run
