"""What the tools that take a score need to know of a forward process, beyond its scales.

They assume only that ``x_t = m x_0 + sigma z`` for a standard normal z, and that the noise ``tau = sigma / m`` grows
with the time.
"""

import numpy as np

from ..diffusion.scales import Scales
from ..diffusion.schedule import is_same_process as is_same_process


def normal_deviation(scales: Scales) -> np.ndarray:
    """Return ``sqrt(m^2 + sigma^2)``, the deviation that x_t has if the data is standard normal.

    Any p_t nears the normal law of this deviation as tau grows, so the reverse process starts from that law.
    """
    return np.hypot(scales.m, scales.sigma)
