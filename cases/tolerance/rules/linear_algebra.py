"""Matrix products and determinants."""

import numpy as np

from onnx_conformance.cases.tolerance.rules import FEW_ULPS, Node, Work, error_rule

_LARGEST_EXPANDED = 4  # up to this order, determinants are commonly expanded by cofactors


@error_rule("MatMul")
def product(node: Node) -> Work:
    return Work(node.inputs[0].shape[-1], node.on_magnitudes(0, 1))


@error_rule("Gemm")
def scaled_product(node: Node) -> Work:
    depth = node.inputs[1].shape[1 if node.attributes["transB"] else 0]
    weights = {name: abs(node.attributes[name]) for name in ("alpha", "beta")}
    return Work(depth + 3, node.on_magnitudes(0, 1, 2, **weights))


@error_rule("GroupedMatMul")
def grouped_product(node: Node) -> Work:
    return Work(node.inputs[0].shape[-1] + 1, node.on_magnitudes(0, 1, 3))


@error_rule("Det")
def determinant(node: Node) -> Work:
    x = np.nan_to_num(node.inputs[0], posinf=0, neginf=0)
    order = x.shape[-1]
    # The pivots may be multiplied as a sum of logarithms.
    ulps = FEW_ULPS + np.abs(np.nan_to_num(np.log(np.abs(node.outputs[0])), neginf=0))
    if order <= _LARGEST_EXPANDED:
        rows, columns = (np.linalg.norm(x, axis=axis).prod(-1) for axis in (-1, -2))
        magnitude = order * np.maximum(rows, columns)
    else:
        # Elimination is exact for a matrix nearby, and the adjugate says how much that matters.
        singular = np.linalg.svd(x, compute_uv=False)
        magnitude = singular[..., 0] * singular[..., :-1].prod(-1)
    return Work(1, 2 * (order * magnitude + ulps * np.abs(node.outputs[0])), ulps=0)
