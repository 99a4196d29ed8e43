"""The Dockerfile, compose.yaml and what `cmake --install` installs, without containers or root.

scripts/test-image and scripts/test-package try the real image and package.
"""

import gzip
import json
import re
import shlex
import shutil
import stat
import subprocess
from contextlib import contextmanager

import pytest
from harness import BINARY, ENVIRONMENT, ROOT, run
from processes import next_line

DOCKERFILE = (ROOT / "Dockerfile").read_text()
URL = "https://example.org/a"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def instructions(name):
    """What follows each such instruction in the Dockerfile."""
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


def compose_services(*flags, **variables):
    command = ("docker-compose", "--env-file", "/dev/null", *flags, "config", "--format", "json")
    return json.loads(output_of(*command, cwd=ROOT, env=ENVIRONMENT | variables))["services"]


@contextmanager
def serving(command, environment):
    """Gives the address of a server, which must then stop cleanly on SIGTERM."""
    options = {"env": ENVIRONMENT | environment, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **options) as process:
        try:
            log = ""
            while not (ready := re.search(r"serving on (\S+)", log)):
                log += (line := next_line(process.stderr))
                assert line, log
            assert "not a setting" not in log
            yield ready[1]
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


@needs("docker-compose")
def test_compose_publishes_only_on_loopback_and_names_paths_that_exist():
    assert list(compose_services()) == ["alreadyseen"]
    services = compose_services("--profile", "monitoring")
    server = services["alreadyseen"]
    assert {port["host_ip"] for s in services.values() for port in s["ports"]} == {"127.0.0.1"}
    assert [str(port["target"]) for port in server["ports"]] == instructions("EXPOSE")[0].split()
    assert (server["build"]["context"], server["build"]["dockerfile"]) == (str(ROOT), "Dockerfile")
    assert [(v["type"], v["target"]) for v in server["volumes"]] == [
        ("volume", *instructions("VOLUME"))
    ]
    (settings,) = (v["source"] for v in services["prometheus"]["volumes"] if v["type"] == "bind")
    assert "alreadyseen:7434" in (ROOT / settings / "prometheus.yml").read_text()


@needs("docker-compose")
def test_the_clusters_compose_file_has_six_nodes_and_two_front_ends_with_sound_settings():
    services = compose_services("--file", "deploy/cluster/compose.yaml")
    nodes = [service for name, service in services.items() if name.startswith("node-")]
    addresses = sorted(f"{node['networks']['nodes']['ipv4_address']}:6379" for node in nodes)
    assert len(set(addresses)) == 6 and not any("ports" in node for node in nodes)
    assert all(address in services["create"]["command"][-1] for address in addresses)
    for node in nodes:
        assert f"AS {node['build']['target']}\n" in DOCKERFILE
        assert all((ROOT / v["source"]).is_file() for v in node["volumes"] if v["type"] == "bind")
    for front_end in (services["front-1"], services["front-2"]):
        assert {port["host_ip"] for port in front_end["ports"]} == {"127.0.0.1"}
        settings = {name: value for name, value in front_end["environment"].items() if value}
        assert set(settings["ALREADYSEEN_CLUSTER"].split(",")) <= set(addresses)
        assert "valid" in str(output_of(BINARY, "serve", "--check", env=ENVIRONMENT | settings))


@needs("docker-compose")
def test_the_containers_command_and_environment_give_a_durable_guarded_server(tmp_path):
    service = compose_services(ALREADYSEEN_CAPACITY="1000")["alreadyseen"]
    assert not service.get("command") and not service.get("entrypoint")
    settings = dict(line.split("=") for line in instructions("ENV")) | service["environment"]
    (volume,) = instructions("VOLUME")
    # All that differs from the container is the folder and the ports.
    container = {
        name: re.sub(r"^0\.0\.0\.0:\d+$", "127.0.0.1:0", value.replace(volume, str(tmp_path)))
        for name, value in settings.items()
        if value is not None
    }
    assert instructions("ENTRYPOINT") == ['["alreadyseen"]']
    command = [BINARY, *json.loads(*instructions("CMD"))]
    _, *health_check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])

    with serving(command, container) as address:
        host = {"ALREADYSEEN_ADDRESS": address}
        token = (tmp_path / "admin.token").read_text().strip()
        assert stat.S_IMODE((tmp_path / "admin.token").stat().st_mode) == 0o600
        assert run(*health_check, env=container | host).stdout == b"SERVING\n"
        assert run("add", URL, env=host).stdout.decode().split() == [URL]
        assert b"token" in run("flush", env=host).stderr
        for environment in (container | host, host | {"ALREADYSEEN_TOKEN": token}):
            assert run("flush", env=environment).returncode == 0
        assert run("snapshot", "take", "by-exec", env=container | host).returncode == 0

    with serving(command, container) as address:
        host = {"ALREADYSEEN_ADDRESS": address, "ALREADYSEEN_TOKEN": token}
        assert run("check", URL, env=host).stdout.startswith(b"SEEN")
        assert run("snapshot", "take", "from-host", env=host).returncode == 0
        assert re.findall(rb"by-exec|from-host", run("snapshot", "list", env=host).stdout) == [
            b"by-exec",
            b"from-host",
        ]


def install(prefix):
    output_of("cmake", "--install", BINARY.parent, "--prefix", prefix)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed here")
    install(folder)
    return folder


@pytest.fixture
def unit(prefix):
    return prefix / "lib/systemd/system/alreadyseen.service"


def test_the_installed_unit_starts_the_installed_server(prefix, unit, tmp_path):
    command = shlex.split(re.search(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1])
    assert command[0] == str(prefix / "bin/alreadyseen")
    overrides = {
        "ALREADYSEEN_DATA_DIR": str(tmp_path),
        "ALREADYSEEN_LISTEN": "127.0.0.1:0",
        "ALREADYSEEN_HTTP_LISTEN": "127.0.0.1:0",
        "ALREADYSEEN_CAPACITY": "1000",
    }
    with serving(command, overrides) as address:
        assert output_of(command[0], "add", "--address", address, URL, URL).split() == [URL]


def test_installing_again_keeps_edited_settings(prefix):
    settings = prefix / "etc/alreadyseen/alreadyseen.ini"
    edited = settings.read_text() + "# Edited.\n"
    settings.write_text(edited)
    install(prefix)
    assert settings.read_text() == edited


def test_the_installed_proto_compiles_alone(prefix):
    output_of("protoc", "-o/dev/null", "alreadyseen/v1/alreadyseen.proto", cwd=prefix / "include")


def test_the_unit_lets_patterns_be_compiled_to_machine_code(unit):
    assert "MemoryDenyWriteExecute=no" in unit.read_text().splitlines()


@needs("systemd-analyze")
def test_the_unit_is_valid_and_hardened(unit):
    verify = ("systemd-analyze", "verify", "--man=no", unit)
    assert output_of(*verify, stderr=subprocess.STDOUT) == ""
    # It fails above an exposure of 1.5 in 10.
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)


@needs("groff")
def test_the_man_page_says_all_that_help_does(prefix):
    roff = gzip.decompress((prefix / "share/man/man1/alreadyseen.1.gz").read_bytes()).decode()
    groff = ("groff", "-man", "-Tascii", "-P-cbou", "-rLL=2000n", "-ww")
    page = output_of(*groff, input=roff, stderr=subprocess.STDOUT)
    assert "warning:" not in page
    page = " ".join(page.split())
    listing = run("--help").stdout.decode().partition("Commands:\n")[2]
    commands = [line.strip().split("  ")[0].split() for line in listing.splitlines()]
    assert ["snapshot", "take"] in commands
    for command in commands:
        for line in run(*command, "--help").stdout.decode().splitlines():
            assert " ".join(line.removeprefix("Usage:").removeprefix("Example:").split()) in page
