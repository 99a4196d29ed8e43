"""The package as it is installed, and its agreement with proto/."""

import os
import shutil
import subprocess
import sys

import alreadyseen
import pytest
from alreadyseen import _methods
from crawling import ENVIRONMENT, Site, crawl, documented_settings, once
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from harness import ROOT, pb

PIP = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "--quiet"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
PROGRAM = """
import sys, alreadyseen, alreadyseen.scrapy
print(alreadyseen.__file__, alreadyseen.Client(sys.argv[1]).new(["a:b", "a:b"]))
"""


def copy_project(folder):
    litter = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    for part in ("clients/python", "proto", "scripts"):
        shutil.copytree(ROOT / part, folder / part, symlinks=True, ignore=litter)
    shutil.copy(ROOT / "LICENSE", folder)
    return folder


def wheel_from(project):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", project, project / "clients/python"], check=True)
    return next(project.glob("*.whl"))


def git_url_of(project):
    git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test", "--no-gpg-sign"]):
        subprocess.run([*git, *command], check=True)
    return f"git+file://{project}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [wheel_from, git_url_of])
@pytest.mark.usefixtures("fresh_workers")
def test_an_install_works_outside_the_checkout(server, tmp_path, monkeypatch, source):
    project, installed = copy_project(tmp_path / "project"), tmp_path / "installed"
    install = [*PIP, "install", *OFFLINE, "--no-compile", "--target", installed]
    subprocess.run([*install, source(project)], check=True)
    shutil.rmtree(project)
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, server.address],
        env={**os.environ, "PYTHONPATH": str(installed)},
        cwd=tmp_path,
        text=True,
    )
    assert output == f"{installed}/alreadyseen/__init__.py ['a:b']\n"
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", str(installed))
    settings = documented_settings("Scrapy") | documented_settings("A distant server")
    with Site({"/start": ["/a", "/a"]}) as site:
        crawl(server, site, JOBDIR="jobs/myspider-1", **settings)
    assert site.fetches == once("/a")
    assert server.ask("Contains", [f"{site.url}/a"], filter="follower") == ["SEEN"]
    for name in ("py.typed", "alreadyseen_pb2.pyi", "LICENSE"):
        assert list(installed.rglob(name))
    version = next(installed.glob("*.dist-info")).stem.removeprefix("alreadyseen-")
    assert f"project(alreadyseen VERSION {version} " in (ROOT / "CMakeLists.txt").read_text()


def test_the_stubs_are_what_the_proto_gives(tmp_path):
    check = [copy_project(tmp_path) / "scripts/python-stubs", "--check"]
    environment = {"PATH": os.defpath}  # Debian's protoc, whatever else is installed.
    subprocess.run(check, env=environment, check=True)
    contract = tmp_path / "proto/alreadyseen/v1/alreadyseen.proto"
    contract.write_text(contract.read_text() + "message Added {}\n")
    assert b"does not match" in subprocess.run(check, env=environment, capture_output=True).stderr


def test_the_client_knows_every_method_and_verdict():
    file = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    side = {False: "unary", True: "stream"}
    assert {
        (method.path, f".{method.reply.DESCRIPTOR.full_name}", method.shape)
        for method in vars(_methods).values()
        if isinstance(method, _methods.Method)
    } == {
        (
            f"/{file.package}.{service.name}/{method.name}",
            method.output_type,
            f"{side[method.client_streaming]}_{side[method.server_streaming]}",
        )
        for service in file.service
        for method in service.method
    }
    verdicts = [(f"VERDICT_{each.name}", each.value) for each in alreadyseen.Verdict]
    assert verdicts == pb.Verdict.items()[1:]
