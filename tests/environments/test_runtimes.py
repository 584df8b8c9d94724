"""Runtimes that live outside this environment, each installed as the docs say."""

import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from commands import by_name, environment, read_run, run_command, run_pytest

pytestmark = pytest.mark.environments
EXAMPLE = Path(__file__).parents[2] / "docs/examples/onnxruntime_web"


def install(folder, *packages):
    if not (folder / "env").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env", "install", "--quiet"]
    subprocess.run([*pip, "--no-compile", *packages], env=environment(PYTHONPATH=""), check=True)


def run_node_suite(folder, backend):
    """Gives the version that ran, and the counts of the statuses."""
    options = ("--onnx-suite=node", "--onnx-oracle=none", "--onnx-report=out", "--tb=no")
    run_pytest(folder, f"--backend={backend}", *options, code=1)
    run = read_run(folder / "out")
    assert run["complete"]
    return run["backends"][backend], Counter(result["status"] for result in run["results"])


def assert_reproduces(folder, backend, python):
    """A script passes on a right answer, and shows a mismatch of the run again."""
    results = by_name(folder / "out").values()
    wrong = next(each["case"] for each in results if each.get("difference") == "value")
    for code, (case, shown) in enumerate([("node/test_add", "as expected"), (wrong, "differ")]):
        run_command(folder, "reproduce", case, f"--backend={backend}", f"--output={code}")
        script = [python, "-I", folder / f"{code}/reproduce.py"]
        run = subprocess.run(script, cwd=folder, capture_output=True, text=True)
        assert run.returncode == code and shown in run.stdout, run.stderr


def test_onnxruntime_web_under_node(tmp_path):
    example = shutil.copytree(EXAMPLE, tmp_path / "web")
    subprocess.run(["npm", "install", "--no-audit", "--ignore-scripts"], cwd=example, check=True)
    backend = f"server:node {shlex.quote(str(example / 'server.mjs'))}"
    version, counts = run_node_suite(tmp_path, backend)
    assert version in (example / "package.json").read_text() and counts["pass"] > 1000
    messages = (each.get("message", "") for each in by_name(tmp_path / "out").values())
    assert not any(re.search("protocol|cannot be read", each) for each in messages)
    assert_reproduces(tmp_path, backend, sys.executable)


def test_an_old_onnxruntime_in_an_environment_of_its_own(tmp_path):
    install(tmp_path, "onnxruntime==1.23.*")
    version, counts = run_node_suite(tmp_path, "onnxruntime,python=env")
    assert version.startswith("1.23.") and counts["pass"] > 1000
    install(tmp_path, "onnx")
    assert_reproduces(tmp_path, "onnxruntime,python=env", tmp_path / "env/bin/python")


def test_the_webgpu_plugin_in_an_environment_of_its_own(tmp_path, monkeypatch):
    # Without a GPU: on the software device that Chromium and Chrome bring.
    places = ("/usr/lib/chromium", "/opt/google/chrome")
    devices = (Path(place, "vk_swiftshader_icd.json") for place in places)
    monkeypatch.setenv("VK_ICD_FILENAMES", str(next(filter(Path.exists, devices))))
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    install(tmp_path, "onnxruntime", "onnxruntime-ep-webgpu")
    backend = "onnxruntime,python=env,provider=webgpu"
    _, counts = run_node_suite(tmp_path, backend)
    assert counts["pass"] > 400 and counts["error"] < 50
    assert by_name(tmp_path / "out")["test_string_concat"]["status"] == "unsupported"  # CPU only
    install(tmp_path, "onnx")
    assert_reproduces(tmp_path, backend, tmp_path / "env/bin/python")
