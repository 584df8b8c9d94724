import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = ("cases", "kernels", "reports", "runner")


def test_the_wheel_holds_every_source_file_and_template_under_one_namespace(tmp_path):
    for folder in FOLDERS:
        leftovers = shutil.ignore_patterns("__pycache__", "out", ".*")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=leftovers)
    files = (path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file())
    sources = {f"onnx_conformance/{path}" for path in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name
    } == sources
