"""Runs the examples of docs/clients.md as they are printed, and the benchmark."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from crawling import ENVIRONMENT
from harness import BINARY, ROOT

MANUAL = (ROOT / "docs/clients.md").read_text()
LINKS = ["https://example.org/", "https://example.org/about"]


def example(heading, language):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", MANUAL, re.M | re.S)[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.S)[1]


def run_example(server, heading, language, *interpreter):
    code = example(heading, language)
    assert "127.0.0.1:7433" in code
    command = [*interpreter, code.replace("127.0.0.1:7433", server.address)]
    return subprocess.check_output(command, env=ENVIRONMENT, cwd=ROOT, text=True, timeout=120)


def has_grpc_js():
    probe = [
        "node",
        "-e",
        "require.resolve('@grpc/grpc-js'); require.resolve('@grpc/proto-loader')",
    ]
    return shutil.which("node") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "worker",
    [
        ("Python", "python", sys.executable, "-c"),
        ("asyncio", "python", sys.executable, "-c"),
        ("Links as they are", "python", sys.executable, "-c"),
        pytest.param(
            ("Node", "js", "node", "-e"),
            marks=pytest.mark.skipif(not has_grpc_js(), reason="@grpc/grpc-js is not on NODE_PATH"),
        ),
    ],
    ids=lambda worker: worker[0],
)
def test_a_worker_fetches_each_page_once(server, worker):
    assert run_example(server, *worker).splitlines() == [f"fetch {link}" for link in LINKS]
    assert run_example(server, *worker) == ""


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on the PATH")
def test_grpcurl(server):
    for expected in (["NEW", "SEEN", "NEW"], ["SEEN"] * 3):
        reply = json.loads(run_example(server, "grpcurl", "sh", "sh", "-c"))
        assert reply["verdicts"] == [f"VERDICT_{name}" for name in expected]


@pytest.mark.parametrize(
    "heading",
    ["Many threads or tasks", "Recrawling by age", "Filters and snapshots", "Steering a crawl"],
)
def test_an_example_prints_what_its_comments_say(server, heading):
    printed = run_example(server, heading, "python", sys.executable, "-c")
    assert printed.splitlines() == re.findall(r"  # (.*)", example(heading, "python"))


def test_the_benchmark_runs():
    command = [sys.executable, ROOT / "bench/python_client.py", "--binary", BINARY]
    briefly = ["--count", "2000", "--calls", "64", "--runs", "1"]
    output = subprocess.check_output([*command, *briefly], text=True)
    assert len(re.findall(r"^\| \w*Client( \| [\d,.]+){6} \|$", output, re.M)) == 6
    assert len(re.findall(r"^\| \w+\.new .* [\d,]+ \|$", output, re.M)) == 2
