"""Windows builds of Python and of our dependencies, under Wine."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from commands import read_run, run_pytest

pytestmark = pytest.mark.environments
ROOT = Path(__file__).parents[2]
# No prompts and no debugger; and Python's own C runtime, since Wine's lacks functions.
LIBRARIES = (
    "mscoree,mshtml,winedbg.exe=;ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b"
)
MAIN_JOB = ("--backend=ref", "-q", "--tb=no")


@pytest.fixture(scope="module")
def python_for_windows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine")
    variables = {"WINEPREFIX": str(folder / "prefix"), "WINEDLLOVERRIDES": LIBRARIES}
    variables |= {"WINEDEBUG": "-all", "PYTHONPATH": "", "ONNX_CONFORMANCE_CACHE": ""}

    def run(*words, cwd=folder):
        streams = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(words, cwd=cwd, env=os.environ | variables, **streams)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-5000:]

    # Python 3.12 calls a function that Wine 8 lacks.
    conda = ("--yes", "--platform=win-64", "--channel=conda-forge", f"--prefix={folder / 'python'}")
    run("micromamba", "create", *conda, "python=3.11")
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "out"))
    wheels = ("--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:")
    install = (sys.executable, "-m", "pip", "install", "--no-compile", "--target")
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # The official cases vary with these.
    needed += [f"{name}=={importlib.metadata.version(name)}" for name in ("onnx", "ml_dtypes")]
    run(*install, "python/Lib/site-packages", *wheels, *needed, "colorama")
    run(*install, "python/Lib/site-packages", "--no-deps", source)
    run("wineboot", "--init")
    run("wine", "winecfg", "-v", "win10")
    yield lambda *arguments, cwd: run("wine", folder / "python/python.exe", *arguments, cwd=cwd)
    subprocess.run(["wineserver", "--kill"], env=os.environ | variables)  # that of this prefix


def statuses(folder):
    """Whether onnxruntime runs StringNormalizer depends on the machine's locales."""
    return {
        each["case"]: (each["status"], each["op"] == "StringNormalizer" or each["oracle"]["status"])
        for each in read_run(folder)["results"]
    }


def test_the_main_job_gives_the_statuses_that_it_gives_here(python_for_windows, tmp_path):
    python_for_windows("-m", "pytest", *MAIN_JOB, "--onnx-report=there", cwd=tmp_path)
    run_pytest(tmp_path, *MAIN_JOB, "--onnx-report=here")
    assert read_run(tmp_path / "there")["environment"]["platform"].startswith("Windows")
    assert statuses(tmp_path / "there") == statuses(tmp_path / "here")


def test_a_crash_or_a_hang_costs_one_case(python_for_windows):
    tests = ("tests/runner/workers/test_faults.py", "tests/runner/workers/test_protocol.py")
    chosen = "-k", "each_fault or last_output or gets_to_exit"
    python_for_windows("-m", "pytest", "-p", "no:cacheprovider", *tests, *chosen, cwd=ROOT)
