"""What results depend on: the versions, and the operators that this onnx defines."""

import platform
import re
from functools import cache
from importlib.metadata import version

import onnx.defs

from onnx_conformance.cases.case import DEFAULT_DOMAIN
from onnx_conformance.kernels.schema import allowed_types
from onnx_conformance.reports.coverage import INDEX_TYPES


def environment() -> dict[str, str]:
    packages = ("onnx", "onnx-conformance", "numpy", "ml_dtypes")
    return {name: version(name) for name in packages} | {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def defined_operators() -> dict[str, dict[str, dict[str, list[str]]]]:
    """The element types that each version of each operator works on, by domain."""
    domains: dict[str, dict[str, dict[str, list[str]]]] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.deprecated:
            choices = list(map(_element_types, set(allowed_types(schema))))
            main = [types for types in choices if not types <= INDEX_TYPES] or choices
            versions = domains.setdefault(schema.domain or DEFAULT_DOMAIN, {})
            types = sorted(frozenset[str]().union(*main))
            versions.setdefault(schema.name, {})[str(schema.since_version)] = types
    return domains


@cache
def _element_types(type_strings: frozenset[str]) -> frozenset[str]:
    return frozenset(re.findall(r"(\w+)[,)]", " ".join(type_strings)))
