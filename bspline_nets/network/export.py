"""Networks in other libraries' formats. Those libraries are extras, imported on first use.

Another library runs a plain forward pass, so a network is exported only if that pass is accurate enough.
"""

import json
import os
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..costs import TooCostly
from ..support.messages import brief
from ..support.storage import replacing
from .core import Network
from .float32 import DType, checked_dtype
from .float_checks import allowed_error, float32_error, float64_error

# A model is one protocol buffer of at most 2 GB, and a weight may take 100 bytes.
_MOST_ONNX_WEIGHTS = 2 * 10**7


def to_onnx(network: Network, dtype: DType | None = None, *, dense: bool = False) -> Any:
    """Convert a network to an ONNX model.

    It is plain Gemm and Relu if that takes at most 100 bytes a non-zero. Otherwise its sparser layers are Gather, Mul
    and Add, which keep to that size. Its ``doc_string`` is the JSON of the network's name and parameters.

    Parameters
    ----------
    network
        A network with S of at most 2e7.
    dtype
        The model's precision, "float64" or "float32". By default it is the one that the network was built for.
    dense
        Whether to use only Gemm and Relu whatever their size, as a verifier may need.

    Returns
    -------
    onnx.ModelProto
        With one input, "input", of shape (batch, inputs), and one output, "output".

    Raises
    ------
    ModuleNotFoundError
        If the extra ``onnx`` is not installed.
    ValueError
        If the dtype is unknown, or is not accurate enough for this network.
    TooCostly
        If the network is too large for ONNX or for `limits`.

    Examples
    --------
    >>> import bspline_nets as bn
    >>> model = to_onnx(bn.identity(1, 2))  # doctest: +SKIP
    >>> [node.op_type for node in model.graph.node]  # doctest: +SKIP
    ['Gemm', 'Relu', 'Gemm']
    """
    _require_network(network)
    writer = module_needing("onnx", "network.to_onnx")
    if network.size.S > _MOST_ONNX_WEIGHTS:
        raise TooCostly(
            f"S = {network.size.S:,} is past ONNX's limit of {_MOST_ONNX_WEIGHTS:,}; export a compact network"
        )
    float_type = _checked_dtype(network, dtype)
    description = json.dumps({"name": network.about.name} | network.about.parameters)
    return writer.model(network.layers(), float_type, description, dense)


def network_to_torch(network: Network, dtype: DType | None = None, trainable: bool = False) -> Any:
    """Convert a network to a PyTorch module of sparse layers. `bspline_nets.to_torch` describes it."""
    if trainable:
        make = module_needing("torch", "network.trainable").TrainableNetwork
    else:
        make = module_needing("torch", "network.to_torch").SparseNetwork.from_layers
    return make(network.layers(), _checked_dtype(network, dtype), network.about)


def network_from_torch(module: Any) -> Network:
    """Convert a PyTorch module to a network. `bspline_nets.from_torch` describes it."""
    if not isinstance(module, module_needing("torch", "network.trainable").TrainableNetwork):
        return Network(module_needing("torch", "network.from_torch").layers_of(module))
    plain = Network(layer.affine_map() for layer in module.layers)
    return Network.from_graph(plain.graph, module.about())


def export(
    network: Network, path: str | os.PathLike, dtype: DType | None = None, *, dense: bool = False
) -> None:
    """Write a network, atomically, in the format that the file's suffix names.

    Parameters
    ----------
    network
        Any network whose matrices fit in memory.
    path
        A name that ends in .onnx for an ONNX model, .pt for a torch state dict, or .npz for plain layers.
    dtype
        "float64" or "float32". By default it is the one that the network was built for. An .npz file holds the weights
        as they are, so it cannot round a float64 network.
    dense
        As in `to_onnx`. The other formats are always sparse.

    Raises
    ------
    ModuleNotFoundError
        If the format's extra is not installed.
    ValueError
        If the suffix or the dtype is unknown, the dtype is not accurate enough for this network, or ``dense`` is asked
        of a sparse format.
    TooCostly
        If the network is too large for the format or for `limits`.
    OSError
        If the file cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> import bspline_nets as bn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(bn.identity(1, 2), f"{folder}/identity.npz")
    ...     bn.load(f"{folder}/identity.npz").size
    Size(L=2, W=2, S=4, B=1.0)
    """
    _require_network(network)
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".pt", ".npz"):
        raise ValueError(f"cannot tell a format from {path}; end the name in .onnx, .pt or .npz")
    if (
        suffix == ".npz"
        and dtype is not None
        and checked_dtype(dtype) not in ("float64", network.about.dtype)
    ):
        raise ValueError(f"an .npz file cannot round a network to {dtype}; end the name in .onnx or .pt")
    if dense and suffix != ".onnx":
        raise ValueError(f"a {suffix} file is always sparse; leave out dense, or end the name in .onnx")
    with replacing(path) as file:
        if suffix == ".onnx":
            file.write(to_onnx(network, dtype, dense=dense).SerializeToString())
        elif suffix == ".pt":
            torch = module_needing("torch", "network.to_torch").torch
            torch.save(network_to_torch(network, dtype).state_dict(), file)
        else:
            network.write(file, "layers")


def module_needing(extra: str, module: str) -> ModuleType:
    """Import a module of bspline_nets that needs an extra, or say how to install that extra."""
    try:
        return import_module(f"..{module}", __package__)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error}; in the bspline_nets checkout, run: pip install ".[{extra}]"'
        ) from None


def _require_network(network: Network) -> None:
    if not isinstance(network, Network):
        raise ValueError(
            f"only a network has layers to export, but this is {brief(network)}; "
            "build one with compact.score, or give a density to to_torch"
        )


def _checked_dtype(network: Network, dtype: DType | None) -> type:
    """Return NumPy's type of that name, or else the network's own, if a forward pass in it is accurate enough."""
    dtype = checked_dtype(network.about.dtype if dtype is None else dtype)
    network.layers()  # This builds nothing yet, but refuses at once what does not fit.
    if dtype == "float64":
        error = float64_error(network)
        remedy = "use a compact network, or save this one's graph"
    elif network.about.dtype == "float32":  # It was measured or trained in float32, rounding and all.
        return np.float32
    else:
        error = float32_error(network)
        remedy = "use float64"
        if network.about.name == "compact.score":
            remedy += ', or build it with dtype="float32"'
    allowed = allowed_error(network.about, dtype)
    if not error <= allowed:  # An error of NaN is refused too.
        raise ValueError(
            f"this network needs more precision than {dtype}, which is off by {error:.2g} "
            f"where {allowed:.2g} is allowed; {remedy}"
        )
    return getattr(np, dtype)
