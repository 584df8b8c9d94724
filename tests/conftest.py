import pytest
from report_runs import CASES, FAULTY_BACKEND, run_pytest, write_identity_case


@pytest.fixture(scope="session")
def faulty_report(tmp_path_factory):
    """The report folder of a real run. Its parent holds the backend and the cases."""
    root = tmp_path_factory.mktemp("faulty")
    (root / "faulty.py").write_text(FAULTY_BACKEND)
    for name, (fault, value) in CASES.items():
        write_identity_case(root / "mine" / name, fault, value)
    return run_pytest(root, "--backend=faulty", "--onnx-cases=mine")
