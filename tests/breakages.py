"""Ways to break what a claim is about. Each takes pytest's `monkeypatch`, or else a network."""

import numpy as np
from gmpy2 import mpq

import bspline_nets as bn
from bspline_nets.network.graph import Parallel, Serial, leaf
from bspline_nets.network.layer import Layer
from bspline_nets.sampling import methods, sampler_law
from bspline_nets.sampling.steps import Plan
from bspline_nets.scores.true_scores import Quadrature


def changed_result(owner, name, change):
    """Pass whatever a function or a method returns through ``change``."""

    def apply(monkeypatch):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **options: change(original(*args, **options)))

    return apply


def changed_arguments(owner, name, change):
    """Pass a function's positional arguments through ``change``, which returns them as a tuple."""

    def apply(monkeypatch):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **options: original(*change(*args), **options))

    return apply


def together(*breakages):
    def apply(monkeypatch):
        for breakage in breakages:
            breakage(monkeypatch)

    return apply


# Densities. A change maps the true p and score to wrong ones.


def in_the_density(change):
    def on_logs(result):
        with np.errstate(divide="ignore"):
            p, score = change(np.exp(result[0]), result[1])
            return np.log(p), score

    return changed_result(bn.SplineDensity, "diffuse", on_logs)


def in_the_reference(change):
    def on_values(values):
        p, score = change(values.p, values.score)
        return values._replace(p=p, score=score)

    return changed_result(Quadrature, "at", on_values)


def in_both(change):
    return together(in_the_density(change), in_the_reference(change))


# Samplers. A change maps one step to a wrong one.


def _changed_plan(plan, change):
    return plan._replace(steps=[change(step) for step in plan.steps])


def changed_method(method, wrap):
    """Replace a method of `METHODS` by ``wrap(the method)``."""
    return lambda monkeypatch: monkeypatch.setitem(methods.METHODS, method, wrap(methods.METHODS[method]))


def in_the_plan(change, method="paper"):
    return changed_method(method, lambda plan: lambda *args: _changed_plan(plan(*args), change))


def in_the_draws(change):
    return changed_arguments(Plan, "follow", lambda plan, *rest: (_changed_plan(plan, change), *rest))


def in_the_law(change):
    return changed_arguments(
        sampler_law, "push", lambda p, score, steps: (p, score, list(map(change, steps)))
    )


def times(factor, field):
    """Multiply one field of a named tuple, such as a step's noise."""
    return lambda record: record._replace(**{field: factor * getattr(record, field)})


# Networks.


def with_a_changed_weight(network):
    """Negate the largest weight of the first layer."""
    return bn.Network.from_graph(_with_a_changed_weight(network.graph), network.about)


def _with_a_changed_weight(node):
    if isinstance(node, Serial):
        inner, outer = node.parts
        return Serial(_with_a_changed_weight(inner), outer)
    if isinstance(node, Parallel):
        first, *others = node.parts
        return Parallel((_with_a_changed_weight(first), *others), node.wiring, node.n_inputs)
    layer, *later = node.layers()
    data = np.array([mpq(weight) for weight in layer.data], object)
    data[np.argmax(abs(data))] *= -1
    return leaf(Layer.from_csr(layer.n_inputs, (layer.indptr, layer.indices, data, layer.bias)), *later)


def plus_a_ramp(slope, start, height=0.0):
    """Add ``height + relu(slope (x1 - start))`` to a network's output."""

    def apply(network):
        weights = slope * np.eye(1, network.n_inputs)
        return bn.add(network, bn.Network([(weights, [-slope * start]), ([[1.0]], [height])]))

    return apply
