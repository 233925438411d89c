"""The .npz file of a fitted model. docs/reference/files.md lists its entries."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..diffusion.cut_mixture import Components
from ..diffusion.frame import Frame
from ..support import storage
from ..support.arguments import real_array
from .rows import open_ends

FORMAT = "bspline_nets.model"
VERSION = 2


class SavedModel(NamedTuple):
    """What a file holds, which is the fields of a `Model`."""

    coefficients: Sequence[np.ndarray]
    starts: np.ndarray
    frame: Frame
    report: dict[str, Any]
    components: Components | None
    limits: np.ndarray

    def write(self, file: BinaryIO) -> None:
        """Write the newest version of the format."""
        arrays: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "report": np.frombuffer(json.dumps(self.report).encode(), np.uint8),
            "starts": self.starts,
            "limits": self.limits,
        }
        if self.components is not None:
            arrays |= {f"normal_{name}": part for name, part in self.components._asdict().items()}
        arrays |= {f"coefficients_{band}": values for band, values in enumerate(self.coefficients)}
        np.savez_compressed(file, **arrays, **self.frame._asdict())

    @classmethod
    def read(cls, arrays: Mapping[str, Any]) -> SavedModel:
        """Read any version of the format. Whether the parts fit together is for `Model` to check."""
        storage.check_version(arrays, VERSION)
        report = dict(json.loads(arrays["report"].tobytes()))
        frame = Frame.checked(len(report["columns"]), *(arrays[name] for name in Frame._fields))
        starts = real_array("starts", arrays["starts"])
        if starts.ndim != 1 or starts[0] != 0 or not (np.diff(starts) > 0).all():
            raise ValueError("its bands do not follow each other")

        components = None
        if "normal_weights" in arrays:
            components = Components(*(arrays[f"normal_{name}"] for name in Components._fields))

        # Only normal laws in a single band can do without a spline. In any other file, a missing one is damage.
        coefficients = []
        if components is None or len(starts) > 1 or "coefficients_0" in arrays:
            for band in range(len(starts)):
                coefficients.append(real_array("coefficients", arrays[f"coefficients_{band}"]))

        if arrays["version"] == 1:  # it has no tails, so its splines end at the cube by themselves
            d = coefficients[0].ndim
            limits = open_ends(d)
        else:
            limits = real_array("limits", arrays["limits"])
        return cls(coefficients, starts, frame, report, components, limits)
