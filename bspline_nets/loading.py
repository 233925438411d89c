"""Open any saved file as what it was."""

import os
from typing import Any

from .learning.model import FORMAT as MODEL_FORMAT
from .learning.model import Model
from .network import files
from .network.core import Network
from .score_networks import ScoreNetwork
from .scores import Score
from .storage import reading


def load(path: str | os.PathLike) -> Any:
    """Read a `Network`, a `ScoreNetwork` or a `Model` that its ``save`` wrote. Loading runs no code from the file."""
    with reading(path) as arrays:
        if str(arrays["format"]) == MODEL_FORMAT:
            return Model.from_arrays(arrays)
        graph, about = files.from_arrays(arrays)
        if not about.is_score:
            return Network.from_graph(graph, about)
        network = ScoreNetwork.from_graph(graph, about)
        if graph.n_inputs != graph.n_outputs + 1:
            raise ValueError("its inputs are not those of a score")
        Score.of(network, any_units=True).time_range()  # reads its schedule, times and frame
        return network


def load_network(path: str | os.PathLike) -> Network:
    loaded = load(path)
    if isinstance(loaded, Model):
        raise ValueError(
            f"{path} holds a fitted model and not a network; save its network with fit --network"
        )
    return loaded
