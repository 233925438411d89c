"""Writing files whole or not at all, and reading them with one message for any damage."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .arguments import integer
from .costs import TooCostly, limits


class _NewerVersion(ValueError):
    pass


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` once it is complete. An unwritable path fails on entry."""
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a directory; give a file name")
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise type(error)(
            f"cannot write {path}: {error.strerror}; choose a folder that exists and is writable"
        ) from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(path: str | os.PathLike) -> Iterator[Mapping[str, Any]]:
    """A file's arrays. Whatever their content then breaks is reported as damage to the file."""
    with (
        open(path, "rb") as file,
        blaming(path, "network or model", "save it again"),
        np.lib.npyio.NpzFile(file) as arrays,
    ):
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        limits.check_memory(size, f"loading {path}", "raise that limit if the file is one you trust")
        yield arrays


@contextmanager
def blaming(path: str | os.PathLike, kind: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (TooCostly, _NewerVersion):
        raise
    except (
        *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError),
        *(EOFError, MemoryError, OSError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise ValueError(f"{path} is damaged or is not a saved {kind} ({error}); {remedy}") from None


def check_version(arrays: Mapping[str, Any], newest: int) -> None:
    if integer("the version", int(arrays["version"]), 1) > newest:
        raise _NewerVersion(
            f"the file has format version {arrays['version']}, past {newest}; upgrade bspline_nets"
        )
