"""Save a network to an .npz file, and read it back. docs/reference/files.md describes the format.

A file of kind "graph" holds each distinct layer once, with exact weights, and the nodes that join and name them. A
*plain* file, of kind "layers", holds every layer in float64, so that SciPy alone can run it.

Plain layers have no room for blocks, so a plain file keeps the graph beside them. The layers have the last word: once
someone has edited them, the graph is another network's, and it is ignored.
"""

import hashlib
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from ..support.arguments import real
from ..support.storage import check_version
from . import matrices, stacking
from .graph import Node, Run, topological_order
from .naming import Labelled, Naming
from .record import BuildRecord
from .saved_graph import checked_labels, checked_leaf, decoded, encoded, graph_arrays, graph_of

FORMAT = "bspline_nets.network"
# A reader of version 2 would take any network of a score's kind for a score, whatever its quantity.
VERSION = 3

_BESIDE = "graph_"  # In a plain file, the graph's entries have this prefix.


def write(file: BinaryIO, root: Node, about: BuildRecord, plain: bool) -> None:
    """Write a network to an open file, as plain layers or as a graph."""
    np.savez_compressed(file, **to_arrays(root, about, plain))


def kind_of(path: str | os.PathLike) -> str:
    """Say whether a valid file holds "layers" or a "graph"."""
    with np.load(path) as arrays:
        return str(arrays["kind"])


def to_arrays(root: Node, about: BuildRecord, plain: bool) -> dict[str, Any]:
    """Make the entries of a network's file."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": "layers" if plain else "graph",
        "about": encoded(about._asdict()),
    }
    return header | (_plain_arrays(root) if plain else graph_arrays(root))


def from_arrays(arrays: Mapping[str, Any]) -> tuple[Node, BuildRecord]:
    """Check a file's entries, and rebuild its graph and its record."""
    if str(arrays["format"]) != FORMAT or str(arrays["kind"]) not in ("layers", "graph"):
        raise ValueError(f"its format is {arrays['format']!s:.40}, of kind {arrays['kind']!s:.40}")
    check_version(arrays, VERSION)
    root = _of_plain_arrays(arrays) if str(arrays["kind"]) == "layers" else graph_of(arrays)
    return root, _checked_record(BuildRecord(**decoded(arrays["about"])), root.n_inputs)


def _plain_arrays(root: Node) -> dict[str, Any]:
    """Stack the layers in float64, and add whatever names the network has."""
    arrays: dict[str, Any] = stacking.stack_layers(list(matrices.stream(root, exact=False)))
    if isinstance(root, Labelled):  # A compact network is its plain layers, so only the names are missing.
        arrays["neurons"] = encoded([root.neurons_at(index) for index in range(root.L)])
    elif any(isinstance(node, Naming) for node in topological_order(root)):
        arrays["digest"] = _digest(arrays)
        arrays |= {_BESIDE + name: array for name, array in graph_arrays(root).items()}
    return arrays


def _of_plain_arrays(arrays: Mapping[str, Any]) -> Node:
    if "digest" in arrays and str(arrays["digest"]) == _digest(arrays):
        return graph_of(
            {name.removeprefix(_BESIDE): arrays[name] for name in arrays if name.startswith(_BESIDE)}
        )
    layers = stacking.split_layers(arrays, exact_data=iter([]), exact_bias=iter([]))
    leaf = checked_leaf([Run(layer) for layer in layers])
    return checked_labels(leaf, decoded(arrays["neurons"])) if "neurons" in arrays else leaf


def _digest(arrays: Mapping[str, Any]) -> str:
    """Take the SHA-256 of the plain layers' bytes."""
    digest = hashlib.sha256()
    for name in stacking.ENTRIES:
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def _checked_record(saved: BuildRecord, n_inputs: int) -> BuildRecord:
    domain = tuple((real("a bound", lo), real("a bound", hi)) for lo, hi in saved.domain)
    if not n_inputs or len(domain) not in (0, n_inputs):
        raise ValueError("its domain does not match its inputs")
    return BuildRecord(
        name=str(saved.name),
        parameters=dict(saved.parameters),
        tolerance=real("the tolerance", saved.tolerance, 0),
        domain=domain,
        float64_radius=real("the radius", saved.float64_radius),
    )
