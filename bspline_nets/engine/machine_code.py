"""Compile a short tape that runs very often into the processor's own instructions.

`float_tape` reads each instruction as it runs it, and passes every value through memory. A compiled tape keeps its
values in registers, and adds where a weight is 1. It takes the terms in the same order, so its results are the same.

Compiling takes about as long as ten million runs of the tape, so `floats` asks for it only after that many.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from .lanes import FEATURES, NARROW, Lanes, write_multiply_add
from .tape import HEADER, Tape, instruction_starts

_REGISTER = Lanes(len(NARROW)).vector()
_INDEX = ir.IntType(64)
_ALIGNMENT = 8  # bytes
# A compiled tape takes the slots, and the number of lanes in each.
_SIGNATURE = ir.FunctionType(ir.VoidType(), [ir.DoubleType().as_pointer(), _INDEX])


class CompiledTape:
    """A tape's machine code, which stays at ``address`` for as long as this object lives.

    ``weights`` runs beside the tape's code, as ``high`` does in `float_tape`.
    """

    def __init__(self, tape: Tape, weights: np.ndarray) -> None:
        module = ir.Module()
        _write_function(ir.Function(module, _SIGNATURE, "tape"), tape, weights)
        target = binding.Target.from_triple(binding.get_process_triple())
        processor = target.create_target_machine(features=FEATURES, jit=True)
        self._owner = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), processor)
        self._owner.finalize_object()
        self.address = self._owner.get_function_address("tape")


@intrinsic
def run_compiled(_: Any, address: Any, slots: Any, lanes: Any) -> Any:
    """Run the compiled tape at an address, on slots of so many lanes. This works only inside a kernel."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function = builder.inttoptr(args[0], _SIGNATURE.as_pointer())
        data = context.make_array(slots)(context, builder, args[1]).data
        builder.call(function, [builder.bitcast(data, _SIGNATURE.args[0]), args[2]])

    return types.void(types.int64, slots, types.int64), generate


def _write_function(function: ir.Function, tape: Tape, weights: np.ndarray) -> None:
    """Write a loop that takes the lanes one register at a time: it reads the inputs, and writes the outputs."""
    slots, lanes = function.args
    entry, loop, end = (function.append_basic_block() for _ in range(3))
    ir.IRBuilder(entry).branch(loop)
    ir.IRBuilder(end).ret_void()

    builder = ir.IRBuilder(loop)
    first_lane = builder.phi(_INDEX)

    def address(slot: int) -> Any:
        offset = builder.add(builder.mul(_INDEX(slot), lanes), first_lane)
        return builder.bitcast(builder.gep(slots, [offset]), _REGISTER.as_pointer())

    values = {slot: builder.load(address(slot), align=_ALIGNMENT) for slot in range(tape.neurons.n_inputs)}
    code = tape.code.tolist()
    for p in instruction_starts(tape.code).tolist():
        terms = [(weights[e], values[code[e]]) for e in range(p + HEADER, p + HEADER + code[p + 1])]
        values[code[p]] = _write_neuron(builder, terms, bias=weights[p], relu=weights[p + 1] == 0)
    for slot in tape.outputs.tolist():
        builder.store(values[slot], address(slot), align=_ALIGNMENT)

    next_lane = builder.add(first_lane, _INDEX(_REGISTER.count))
    first_lane.add_incoming(_INDEX(0), entry)
    first_lane.add_incoming(next_lane, loop)
    builder.cbranch(builder.icmp_signed("<", next_lane, lanes), loop, end)


def _write_neuron(builder: ir.IRBuilder, terms: list[tuple[float, Any]], bias: float, relu: bool) -> Any:
    """Write the instructions for one weighted sum. LLVM itself turns a weight of 1 or -1 into an addition."""
    # Unlike 0, minus 0 changes nothing that it is added to, so LLVM leaves that addition out.
    total = _constant(-0.0 if terms and not bias else bias)
    for weight, value in terms:
        total = write_multiply_add(builder, _constant(weight), value, total)
    if not relu:
        return total
    zero = _constant(0.0)
    return builder.select(builder.fcmp_ordered(">", zero, total), zero, total)


def _constant(value: float) -> ir.Constant:
    return ir.Constant(_REGISTER, [float(value)] * _REGISTER.count)
