"""The README's example prints what the README shows, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bspline_nets.cli import app

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")

# Each processor's rounding moves a few of the network's knots. That changes its counts by a few percent.
COUNT_TOLERANCE = 0.1
# It changes the largest weight and the error at one time by more, since those depend on single knots.
KNOT_FACTOR = 2


def words(text):
    return NUMBER.sub("#", text).split()


def numbers(text):
    return [float(number) for number in NUMBER.findall(text)]


def counts(text):
    return [int(count) for count in re.findall(r"\b[LWS] = (\d+)", text)]


def times_and_spline_errors(text):
    rows = [line for line in text.splitlines() if set(words(line)) == {"#"}]
    return [number for row in rows for number in numbers(row)[:2]]


@pytest.mark.thorough
def test_the_example_prints_what_is_shown_and_saves_a_network(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ((command, shown),) = re.findall(r"```console\n\$ bspline-nets (.*?)\n(.*?)```", README, re.DOTALL)
    result = CliRunner().invoke(app, shlex.split(command))
    assert result.exit_code == 0, result.output
    printed = result.stdout

    assert words(printed) == words(shown)
    assert counts(printed) == pytest.approx(counts(shown), rel=COUNT_TOLERANCE)
    assert times_and_spline_errors(printed) == pytest.approx(times_and_spline_errors(shown), rel=0.02)
    for found, listed in zip(numbers(printed), numbers(shown), strict=True):
        assert listed / KNOT_FACTOR <= found <= listed * KNOT_FACTOR

    (program,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    exec(program, {})
    assert len(numbers(capsys.readouterr().out)) == 1


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_resolve(name):
    """The site's build checks the links of its own pages, but these two are not among them."""
    targets = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / name).read_text())
    assert [target for target in targets if not (ROOT / target).exists()] == []
