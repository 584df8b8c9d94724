"""Who stands alone in a divergence."""

from onnx_conformance.reports.results import FAILING, Result, expects_refusal


def describe_outlier(result: Result) -> str:
    """In a few words, for a divergence."""
    oracle = result.get("oracle")
    if result["status"] == "invalid":
        return "the case is at fault"
    if oracle is None:
        is_against_ref = "evidence" in result and result["evidence"].get("expected_from") == "ref"
        is_compared = is_against_ref and result["status"] == "mismatch"
        return "differs from ref, no third opinion" if is_compared else "no second opinion"
    match result.get("alone"):
        case "backend":
            return f"{result['backend']} stands alone"
        case "oracle":
            return f"{oracle['name']} stands alone"
        case "expected":
            return "both answer" if expects_refusal(result) else "the stored value stands alone"
        case "all":
            return "no two agree"
    if result["status"] in FAILING and oracle["status"] in FAILING:
        is_standoff = result["status"] == oracle["status"] == "mismatch"
        return "two disagree, no third opinion" if is_standoff else "both runtimes fail"
    return (
        "no second opinion"
        if "unsupported" in (result["status"], oracle["status"])
        else "undecided"
    )
