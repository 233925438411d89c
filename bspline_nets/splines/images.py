"""Read a picture as the coefficients of a spline of degree 0, with a cell for each pixel."""

from typing import Any

import numpy as np

from ..support.arguments import real_array

_COLOURS = {1: 1, 2: 1, 3: 3, 4: 3}  # among so many channels; one more is the opacity


def brightness_of(image: Any) -> np.ndarray:
    """Return each pixel's brightness, indexed by its column from the left and then by its row from the bottom."""
    if getattr(image, "palette", None):  # such a picture of Pillow's holds the numbers of its colours
        image = image.convert("RGBA")
    pixels = real_array("image", image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in _COLOURS or not pixels.size:
        raise ValueError(
            f"image must have the shape (rows, columns), or (rows, columns, channels) with up to 4 channels, but its "
            f"shape is {pixels.shape}; move the channels last, or give a volume to SplineDensity with degree=0"
        )
    is_bad = ~(np.isfinite(pixels) & (pixels >= 0))
    if is_bad.any():
        row, column, channel = np.argwhere(is_bad)[0]
        raise ValueError(
            f"image is {pixels[row, column, channel]:.6g} at row {row}, column {column}, but a brightness must be "
            "finite and not negative; shift or clip the values"
        )

    colours = _COLOURS[pixels.shape[2]]
    brightness = pixels[..., :colours].mean(axis=2) * pixels[..., colours:].prod(axis=2)
    return brightness[::-1].T


def square_pixels(shape: tuple[int, ...]) -> np.ndarray:
    """Return the box (2, 2) around 0 that has square pixels, and whose longer side is [-1, 1]."""
    return np.outer(np.divide(shape, max(shape)), [-1, 1])
