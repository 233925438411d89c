"""Change one weight of a network at random, and check that its certificate still holds.

    python verification/mutations.py [trials for each network]

Each trial certifies the changed network on its whole box or on a random part of it, where a wrong bound has less room
to hide. No upper end may fall below what a plain NumPy pass finds, less the rounding term. No lower end may pass
the error at the certificate's point, in rationals. A refusal is sound, and so is a useless bound, so both are counted.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy
from gmpy2 import mpq
from scipy import sparse

import bspline_nets as bn
from bspline_nets.compact import Builder, divide, dot
from bspline_nets.verify.prove.targets.formulas import FormulaTarget

type Layers = list[tuple[sparse.csr_array, np.ndarray]]

TRIALS = 60
WORK = 5e10  # This replaces `bn.limits.work`, so that a proof gives up within about a second.
OVERSHOT_SHARE = 0.2  # So many boxes go past the range for which the network was built.
POINTS = 2000  # Each round of sampling takes so many, nearer to the worst point so far.
SHRINKING = (1, 1e-1, 1e-2, 1e-3)
FORMULA_ROUNDING = 1e-14  # This allows for NumPy's value of the formula, relative to its size.
DIGITS = 60
# A useful upper end is within this factor of the sampled error, or of the unchanged network's eps.
USEFUL = 4
LEAST_USEFUL_SHARE = 0.5

CENTRED = (-1, 1)


class Case(NamedTuple):
    build: Callable[[], bn.Network]
    formula: str
    box: list[tuple[float, float]]
    eps: float


def built(box: list[tuple[float, float]], wire: Callable) -> bn.Network:
    builder = Builder(*box)
    return builder.network(wire(builder.inputs))


def perceptron() -> bn.Network:
    rng = np.random.default_rng(0)
    shapes = [(8, 2), (8, 8), (1, 8)]
    return bn.Network([(rng.normal(0, n**-0.5, (m, n)), rng.normal(0, 0.3, m)) for m, n in shapes])


QUOTIENT_BOX = [CENTRED, (0.25, 1)]
CASES = {
    "compact product": Case(lambda: bn.compact.product(2, 1, 1e-3), "x1*x2", [CENTRED] * 2, 1e-3),
    "compact product of 3": Case(lambda: bn.compact.product(3, 3, 0.1), "x1*x2*x3", [(-3, 3)] * 3, 0.1),
    "compact monomial": Case(lambda: bn.compact.monomial([2, 1], 1, 1e-2), "x1**2*x2", [CENTRED] * 2, 1e-2),
    "literal product": Case(lambda: bn.paper.product(2, 1, 1e-3), "x1*x2", [CENTRED] * 2, 1e-3),
    "literal monomial": Case(lambda: bn.paper.monomial([2, 1], 2, 0.1), "x1**2*x2", [(-2, 2)] * 2, 0.1),
    "divide": Case(
        lambda: built(QUOTIENT_BOX, lambda x: divide(*x, 1e-2, bound=4)), "x1/x2", QUOTIENT_BOX, 1e-2
    ),
    "dot": Case(
        lambda: built([(0, 3)] * 4, lambda x: dot(x[:2], x[2:], 0.1)), "x1*x3 + x2*x4", [(0, 3)] * 4, 0.1
    ),
    "approximate": Case(
        lambda: bn.compact.approximate("exp(-x1*x2)", [CENTRED] * 2, 1e-2), "exp(-x1*x2)", [CENTRED] * 2, 1e-2
    ),
    "perceptron": Case(perceptron, "sin(x1)*x2", [CENTRED] * 2, 0),
    "compact gaussian": Case(lambda: bn.compact.gaussian(3, 1e-5), "exp(-x**2/2)", [(-3, 3)], 1e-5),
    "literal gaussian": Case(lambda: bn.paper.gaussian(1, 0.02), "exp(-x**2/2)", [CENTRED], 0.02),
    "literal reciprocal": Case(lambda: bn.paper.reciprocal(0.5), "1/x", [(0.5, 2)], 0.5),
}

CHANGES: dict[str, Callable[[float, np.random.Generator], float]] = {
    "last bit": lambda weight, rng: np.nextafter(weight, rng.choice([-np.inf, np.inf])),
    "tiny": lambda weight, rng: weight * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-12, -5)),
    "small": lambda weight, rng: weight * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-5, -1)),
    "large": lambda weight, rng: weight * 2.0 ** rng.choice([-3, -1, 1, 5]),
    "sign": lambda weight, _: -weight,
    "zero": lambda *_: 0.0,
    "new": lambda _, rng: rng.choice([-1, 1]) * rng.choice([1, 10 ** rng.uniform(-9, 0)]),
}


@cache
def layers_of(name: str) -> Layers:
    return list(CASES[name].build().layers())


def mutated(layers: Layers, rng: np.random.Generator) -> tuple[Layers, str]:
    """Change one weight or bias, and say which."""
    change = str(rng.choice(list(CHANGES)))
    while True:
        i = rng.integers(len(layers))
        A, b = layers[i]
        entries = np.column_stack([A.toarray(), b])
        places = np.argwhere((entries == 0) == (change == "new"))
        if len(places):
            break
        change = str(rng.choice(list(CHANGES)))
    row, column = rng.choice(places)
    entries[row, column] = CHANGES[change](entries[row, column], rng)
    changed = (sparse.csr_array(entries[:, :-1]), entries[:, -1])
    return [*layers[:i], changed, *layers[i + 1 :]], f"{change} at layer {i}, row {row}, column {column}"


def part_of(box: list[tuple[float, float]], rng: np.random.Generator) -> np.ndarray:
    """Take the whole box, or a smaller one, which is often at its edge or around its centre."""
    lo, hi = np.array(box, float).T
    if rng.random() < OVERSHOT_SHARE:
        hi += (hi - lo) / 2
    share = rng.choice([1, 1, 0.3, 0.03, 0.001])
    start = rng.choice([0, 0.5, 1, *rng.random(3)], len(box)) * (1 - share)
    return np.column_stack([lo + start * (hi - lo), np.minimum(lo + (start + share) * (hi - lo), hi)])


def sampled_error(layers: Layers, function: Callable, box: np.ndarray, rng: np.random.Generator) -> float:
    """Find the largest error of a plain pass, less what the formula's own rounding could add."""
    lo, hi = box.T
    worst = (lo + hi) / 2
    for share in SHRINKING:
        x = np.clip(worst + share * (hi - lo) * rng.uniform(-0.6, 0.6, (POINTS, len(box))), lo, hi)
        x[0] = worst
        values = x.T
        for i, (A, b) in enumerate(layers):
            values = A @ (np.maximum(values, 0) if i else values) + b[:, None]
        true = function(*x.T)
        errors = abs(values[0] - true) - FORMULA_ROUNDING * abs(true)
        worst = x[errors.argmax()]
    return errors.max()


def rational_pass(layers: Iterable[tuple[sparse.csr_array, np.ndarray]], point: Iterable[float]) -> list[mpq]:
    """Give the outputs at one point, exactly."""
    values = [mpq(x) for x in point]
    for i, (A, b) in enumerate(layers):
        values = [max(value, 0) for value in values] if i else values
        terms = [mpq(weight) * values[j] for weight, j in zip(A.data, A.indices, strict=True)]
        values = [sum(terms[A.indptr[row] : A.indptr[row + 1]], mpq(bias)) for row, bias in enumerate(b)]
    return values


def exact_error(layers: Layers, formula: sympy.Expr, names: list[str], point: np.ndarray) -> sympy.Expr:
    values = rational_pass(layers, point)
    true = formula.subs({name: sympy.Rational(x) for name, x in zip(names, point.tolist(), strict=True)})
    return abs(sympy.Rational(*map(int, values[0].as_integer_ratio())) - true).evalf(DIGITS)


def trial(name: str, seed: int, work: float = WORK) -> tuple[str, str]:
    """Give the outcome, which is "useful", "useless", "refused" or "wrong", and a description."""
    case = CASES[name]
    rng = np.random.default_rng([seed, *name.encode()])
    layers, change = mutated(layers_of(name), rng)
    box = part_of(case.box, rng)
    names = ["x"] if len(box) == 1 else [f"x{axis + 1}" for axis in range(len(box))]
    formula = sympy.sympify(case.formula)
    sampled = sampled_error(layers, sympy.lambdify(names, formula), box, rng)

    # Only a formula can be followed piece by piece, so a target object makes one input take the cells too.
    target = FormulaTarget([formula], names) if seed % 2 else formula
    usual_work = bn.limits.work
    bn.limits.work = work
    try:
        found = bn.certify(bn.Network(layers), target, box)
    except bn.TooCostly as refusal:
        return "refused", f"{name}, seed {seed}, {change}: {refusal}"
    finally:
        bn.limits.work = usual_work

    at = np.atleast_1d(found.at)
    there = exact_error(layers, formula, names, at)
    note = f"{name}, seed {seed}, {change}: {found}; sampled {sampled}; exactly {float(there)} at its point"
    is_inside = (box[:, 0] <= at).all() and (at <= box[:, 1]).all()
    nearby = there
    if len(box) == 1 and target is formula:
        # The exact method's point may be a kink that was rounded, so allow for the slopes on both sides.
        for side in np.clip(np.nextafter(at, [-np.inf, np.inf]), *box[0]):
            nearby += 2 * abs(exact_error(layers, formula, names, side[None]) - there)
    lower_holds = is_inside and found.lower <= nearby
    upper_holds = there <= found.upper and sampled <= found.upper + found.rounding
    if not (lower_holds and upper_holds):
        return "wrong", note
    is_useful = found.upper + found.rounding <= USEFUL * max(sampled, case.eps)
    return "useful" if is_useful else "useless", note


def main(trials: int) -> int:
    """Print a Markdown table of the outcomes, and return the exit status."""
    outcomes = ["useful", "useless", "refused", "wrong"]
    print(f"| Network | {' | '.join(map(str.capitalize, outcomes))} |\n|---|---|---|---|---|")
    has_failed = False
    for name in CASES:
        results = [trial(name, seed) for seed in range(trials)]
        counts = Counter(outcome for outcome, _ in results)
        print(f"| {name} | {' | '.join(str(counts[outcome]) for outcome in outcomes)} |", flush=True)
        for outcome, note in results:
            if outcome == "wrong":
                print(note, file=sys.stderr)
        has_failed |= counts["wrong"] > 0 or counts["useful"] < LEAST_USEFUL_SHARE * trials
    print("fail" if has_failed else "pass")
    return int(has_failed)


if __name__ == "__main__":
    raise SystemExit(main(int(sys.argv[1]) if sys.argv[1:] else TRIALS))
