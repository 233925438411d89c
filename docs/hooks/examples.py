"""Give the examples of each page a directory of their own, and publish the pictures that they save there.

These are hooks of MkDocs. The examples themselves are run by markdown-exec, while it renders their page.
"""

import os
import re
import shutil
import sysconfig
import tempfile
from pathlib import Path, PurePosixPath

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

# A picture that is named without a directory is one that an example on the same page saves.
SAVED_PICTURE = re.compile(r"!\[[^\]]*\]\(([\w-]+\.(?:png|svg))\)")
CONSOLE_EXAMPLE = re.compile(r'^ *```console exec="on".*?\n(.*?)^ *```', re.MULTILINE | re.DOTALL)
PROMPT = re.compile(r"^ *\$ ", re.MULTILINE)

START = Path.cwd()
SCRATCH = tempfile.TemporaryDirectory(prefix="bspline-nets-docs-")


def directory_of(page: File) -> Path:
    """Return the directory in which a page's examples run."""
    return Path(SCRATCH.name, page.src_uri).with_suffix("")


def on_startup(**_: object) -> None:
    """Let examples find the command even if the environment is not activated, and draw without a screen."""
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    os.environ["MPLBACKEND"] = "agg"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Announce the pictures that examples will save. MkDocs copies them only after every page has run."""
    for page in files.documentation_pages():
        for name in set(SAVED_PICTURE.findall(page.content_string)):
            address = str(PurePosixPath(page.src_uri).with_name(name))
            if address in files.src_uris:
                raise PluginError(f"{page.src_uri} shows {name}, but that name is taken; choose another")
            files.append(File.generated(config, address, abs_src_path=str(directory_of(page) / name)))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: object) -> None:
    """Enter a fresh directory, which holds only a copy of the files in docs/examples."""
    for commands in CONSOLE_EXAMPLE.findall(markdown):
        # The shell reports the status of its last command only, so an earlier failure would go unseen.
        if len(PROMPT.findall(commands)) != 1:
            raise PluginError(f"{page.file.src_uri}: give each command a block of its own:\n{commands}")

    directory = directory_of(page.file)
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(Path(config.docs_dir, "examples"), directory)
    os.chdir(directory)


def on_page_content(_html: str, page: Page, **_: object) -> None:
    """Leave the page's directory, and check that its examples saved every picture that it shows."""
    os.chdir(START)
    for name in SAVED_PICTURE.findall(page.markdown):
        if not (directory_of(page.file) / name).exists():
            raise PluginError(f"{page.file.src_uri} shows {name}, but none of its examples saved that file")
