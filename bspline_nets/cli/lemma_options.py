"""Turn the lemmas' parameters into options, for the commands that take ``**parameters``.

The parameters are declared in the lemmas' records, and importing those loads numba and SymPy. So a command gets these
options only once it has been chosen, and the list of commands stays quick. A file of claims adds options of its own,
so ``--claims`` is read before the rest of the line is parsed.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import listed
from .terminal import refusing_bad_input, require_distinct

Command = Callable[..., None]

_OTHER_NAMES = {"l": ["degree"], "beta": ["schedule"]}
_MOST_LEMMAS_NAMED = 6  # the help for a parameter that more of them have, such as eps, does not list them

_CLAIMS = inspect.Parameter(
    "claims",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        list[Path] | None,
        typer.Option(
            "--claims", metavar="FILE", help="Run this Python file, which registers claims of your own."
        ),
    ],
)


def claims_named_in(arguments: Sequence[str]) -> AbstractContextManager[None]:
    """Give a context in which the claims of each ``--claims FILE`` on a command's line are registered."""
    words = list(takewhile(lambda word: word != "--", arguments))
    files = [value for flag, value in pairwise(words) if flag == "--claims"]
    files += [word.removeprefix("--claims=") for word in words if word.startswith("--claims=")]
    if not files:
        return nullcontext()
    from ..verify.registering import claims_from

    return claims_from([Path(file) for file in dict.fromkeys(files)])


def takes_lemma_parameters(command: Command) -> bool:
    """Tell whether a command ends in ``**parameters``."""
    return inspect.getfullargspec(command).varkw is not None


def with_options(command: Command, options: Sequence[inspect.Parameter]) -> Command:
    """Replace a command's ``**parameters`` by --claims and the options. It gets only the options that were given."""
    names = {option.name for option in options}

    @wraps(command)
    def run(claims: list[Path] | None, **arguments: Any) -> None:
        with refusing_bad_input():
            for file in claims or ():
                require_distinct(file, arguments.get("out"))
        command(
            **{name: value for name, value in arguments.items() if value is not None or name not in names}
        )

    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, _CLAIMS, *options]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def lemma_options(own_options: Sequence[Any] = ()) -> list[inspect.Parameter]:
    """Make an option for each name that some lemma has as a parameter. ``own_options`` are the command's, in click."""
    from ..support.printing import assignments
    from ..verify import CLAIMS

    examples: dict[str, Any] = {}
    lemmas_by_help: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for claim in CLAIMS:
        for name, parameter in claim.record.parameters().items():
            first = examples.setdefault(name, parameter.example)
            if _type_of(first) != _type_of(parameter.example):
                raise TypeError(
                    f"{claim.record.__name__}.{name} has the example {parameter.example!r}, but another lemma has "
                    f"{first!r}; they share one option, so give it the same type or another name"
                )
            lemmas_by_help[name].setdefault(parameter.help, []).append(claim.lemma)

    # The package's records check their own arguments, so a user's claim may change the type of a shared option.
    for name, claims in _users_parameters(own_options).items():
        example = claims[0].cases[0][name]
        if name in examples and _type_of(examples[name]) != _type_of(example):
            del lemmas_by_help[name]
        examples[name] = example
        for claim in claims:
            text = claim.help.get(name, f"By default {assignments({name: claim.cases[0][name]}) or 'unset'}.")
            lemmas_by_help[name].setdefault(text, []).append(claim.lemma)
    return [
        _option(name, example, _help(lemmas_by_help[name]), examples) for name, example in examples.items()
    ]


def _users_parameters(own_options: Sequence[Any]) -> dict[str, list[Any]]:
    """List the registered claims that have each parameter. Refuse a parameter that cannot become an option."""
    from ..verify.table import REGISTERED

    taken = {"--help", *(flag for option in own_options for flag in [*option.opts, _flag(option.name)])}
    claims_by_name: dict[str, list[Any]] = {}
    for claim in REGISTERED.values():
        for name, example in claim.cases[0].items():
            if name == "constants":  # The command has that option, with the same meaning.
                continue
            if _flag(name) in taken:
                raise ValueError(
                    f"{claim.place}: the parameter {name} clashes with the command's own {_flag(name)}; rename it"
                )
            sharing = claims_by_name.setdefault(name, [])
            sharing.append(claim)
            first = sharing[0].cases[0][name]
            if _type_of(first) != _type_of(example):
                raise ValueError(
                    f"{claim.place}: {name} is {example!r} here, but {first!r} in {sharing[0].name}; "
                    "they share one option, so give it the same type or another name"
                )
    return claims_by_name


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _type_of(example: Any) -> tuple[type, bool]:
    """Give the type of an example's entries, and whether it is a list of them."""
    if isinstance(example, list):
        return type(example[0]), True
    return (float if example is None else type(example)), False


def _help(lemmas_by_help: dict[str, list[str]]) -> str:
    sentences = []
    for text, lemmas in lemmas_by_help.items():
        distinct = dict.fromkeys(lemmas)
        if len(distinct) <= _MOST_LEMMAS_NAMED:
            text = f"{text.removesuffix('.')} ({', '.join(distinct)})."
        sentences.append(text)
    return " ".join(sentences)


def _option(name: str, example: Any, help: str, all_names: Collection[str]) -> inspect.Parameter:
    flags = [_flag(other) for other in _OTHER_NAMES.get(name, []) if other not in all_names]
    entry_type, is_list = _type_of(example)
    flags.insert(0, f"{_flag(name)}/{_flag('no_' + name)}" if entry_type is bool else _flag(name))
    annotation: Any
    if is_list:
        annotation = Annotated[
            str | None, typer.Option(*flags, help=help, parser=listed(entry_type), metavar="LIST")
        ]
    else:
        annotation = Annotated[entry_type | None, typer.Option(*flags, help=help)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
