"""The names of constants and functions that a formula may use. docs/reference/formulas.md lists them for users."""

import sympy

CONSTANTS = {"pi": sympy.pi, "e": sympy.E}
OTHER_SPELLINGS = {"Pi": sympy.pi, "PI": sympy.pi, "E": sympy.E}  # Messages do not list these.

# Each key is what users type, and its value is SymPy's name for it.
FUNCTIONS = {
    "sin": "sin",
    "cos": "cos",
    "tan": "tan",
    "exp": "exp",
    "log": "log",
    "sqrt": "sqrt",
    "sinh": "sinh",
    "cosh": "cosh",
    "tanh": "tanh",
    "atan": "atan",
    "erf": "erf",
    "ln": "log",
    "abs": "Abs",
    "sign": "sign",
    "step": "Heaviside",
    "min": "Min",
    "max": "Max",
}

# These are written as formulas in their argument u, so that each arithmetic has few functions to know.
DEFINITIONS = {
    "asin": "2*atan(u/(1 + sqrt((1 - u)*(1 + u))))",
    "acos": "pi/2 - asin(u)",
    "asinh": "sign(u)*log(abs(u) + sqrt(1 + u^2))",
    "acosh": "log(u + sqrt((u - 1)*(u + 1)))",
    "atanh": "log((1 + u)/(1 - u))/2",
    "log10": "log(u)/log(10)",
    "log2": "log(u)/log(2)",
    "cot": "cos(u)/sin(u)",
    "sec": "1/cos(u)",
    "csc": "1/sin(u)",
    "sech": "1/cosh(u)",
    "coth": "1/tanh(u)",
    "cbrt": "sign(u)*abs(u)^(1/3)",
    "relu": "max(u, 0)",
    "sigmoid": "1/(1 + exp(-u))",
}

# These are NumPy's, SymPy's and C's names for the same functions.
_ALIASES = {
    "absolute": "abs",
    "fabs": "abs",
    "arctan": "atan",
    "arcsin": "asin",
    "arccos": "acos",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "maximum": "max",
    "minimum": "min",
    "heaviside": "step",
    "sgn": "sign",
    "power": "pow",
}


def function_called(name: str) -> str | None:
    """Return our own name for the function that goes by this one, in any capitals, or None if there is none."""
    name = name.lower()
    name = _ALIASES.get(name, name)
    if name in FUNCTIONS or name in DEFINITIONS or name == "pow":
        return name
    return None
