"""Measure float32 score networks in three libraries, each of which adds its products in its own order.

An error is the worst over the times, against quadrature, as a share of eps.
"""

import numpy as np
import onnxruntime

import bspline_nets as bn

T_MAX = 10
TIME_COUNT = 15
# Each case has a density, its number of terms, eps and t_min.
CASES = [
    ("2 + sin(5*x)", 64, 1e-3, 1e-4),
    ("bimodal", 64, 1e-3, 1e-6),
    ("jump", 64, 1e-3, 1e-6),
    ("cusp", 64, 1e-3, 1e-6),
    ("banana", 1000, 1e-2, 1e-4),
]


def in_onnxruntime(model):
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def score(x, t):
        inputs = np.column_stack([x, np.full(len(x), t)]).astype(np.float32)
        return session.run(None, {"input": inputs})[0]

    return score


if __name__ == "__main__":
    print("| Density | eps | t_min | S | ONNX model | Our pass | onnxruntime | torch |")
    print("|---|---|---|---|---|---|---|---|")
    for name, N, eps, t_min in CASES:
        density = bn.SplineDensity.from_function(name, N=N)
        net = bn.compact.score(density, eps, t_min, T_MAX, dtype="float32")
        model = bn.to_onnx(net)
        is_dense = {node.op_type for node in model.graph.node} == {"Gemm", "Relu"}
        form = f"{'dense' if is_dense else 'sparse'}, {model.ByteSize() / 1000:.0f} kB"
        times = np.geomspace(t_min, T_MAX, TIME_COUNT)
        scores = net, in_onnxruntime(model), bn.to_torch(net)
        shares = [f"{bn.score_error(score, density, times).value.max() / eps:.3f} |" for score in scores]
        print(f"| `{name}` | {eps:.0e} | {t_min:.0e} | {net.size.S:,} | {form} |", *shares, flush=True)
