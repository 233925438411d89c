"""Evaluate ReLU networks quickly, and to a promised accuracy. Plain arrays go in and come out.

Multiplying by each layer's matrix would serve the paper's networks badly. They repeat a few small blocks very
many times, spend many of their neurons on carrying values from layer to layer, and cancel numbers so large that
float64 can lose every digit. So a network is compiled into a program, which runs in as many digits as it needs.

How a graph becomes a running program:

1. A network is a graph whose *leaves* are plain stacks of layers. `network.tracing`, outside this package, walks
   it and notes each *call*: a leaf, the *wires* that it reads, and those that it writes. A wire holds one number
   for each point.
2. `neurons` turns each distinct leaf into a graph of neurons, without the duplicates and the carries. `weights`
   keeps its weights exact.
3. `tape` writes those neurons down as a *tape*: a list of instructions, each a weighted sum with or without a
   ReLU, over a few reusable *slots*. `ordering` chooses their order so that the slots stay in the cache.
4. `program` holds the calls as *steps*, each of which runs one tape on many sets of wires.
5. `rounding` bounds the program's rounding error from its weights, using the slopes that `hinges` finds.
6. `evaluator` picks for each point the cheapest arithmetic that this bound allows, and hands the points to a
   *machine*, which runs the program in that arithmetic:

   - `floats` for float32, float64 and double-double, with its inner loops in `float_tape`, or for the
     busiest tapes in `machine_code`;
   - `multiprecision` for fixed point, with its numbers in `limbs` and its inner loops in `digit_tape`
     and `lazy_tape`.

Both machines run an instruction on many points or calls at once, one in each *lane* of a vector from `lanes`.
`hashing` finds equal neurons and equal numbers. To follow one evaluation, start at `evaluator.Evaluator`.
"""
