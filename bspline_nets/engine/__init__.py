"""Evaluation of ReLU networks, neuron by neuron. Plain arrays go in and come out.

A leaf's layers become a `neurons.Neurons` graph and then a `tape.Tape`. A `program.Program` lists which tape
runs on which wires. `rounding` bounds the program's rounding error, and `evaluator` picks the cheapest
arithmetic, from `floats` or `limbs`, that the bound allows.
"""
