"""Real Redis or Valkey nodes on free loopback ports. REDIS_SERVER names the program."""

import math
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import cache
from itertools import cycle, islice, product

from harness import BINARY
from processes import wait_until

SERVER = os.environ.get("REDIS_SERVER", "redis-server")
MODULE = BINARY.parent / "alreadyseen-module.so"
SLOTS = 16384


class NodeError(Exception):
    """An error reply."""


def own_ports():
    """Ports below the range that the system hands out, which no other test process is using."""
    worker = os.environ.get("PYTEST_XDIST_WORKER", f"gw{os.getpid()}").removeprefix("gw")
    first = 11_000 + int(worker) % 20 * 500
    return cycle(range(first, first + 500))


OWN_PORTS = own_ports()


def is_free(port, host="127.0.0.1"):
    with suppress(OSError), socket.create_server((host, port)):
        return True
    return False


def free_ports(count, host="127.0.0.1"):
    return list(islice((port for port in OWN_PORTS if is_free(port, host)), count))


def free_port_pairs(count):
    """Free ports whose cluster bus ports, 10,000 higher, are free too."""
    return list(islice((p for p in OWN_PORTS if is_free(p) and is_free(p + 10_000)), count))


@cache
def node_environment():
    """A module that was built with sanitizers needs their libraries loaded before all others."""
    linked = subprocess.run(["ldd", MODULE], capture_output=True, text=True, check=True).stdout
    libraries = re.findall(r"lib(?:a|t)san\S* => (\S+)", linked)
    return {
        **os.environ,
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0",
    }


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("the node hung up")
    kind, rest = line[:1], line[1:-2]
    if kind == b"-":
        raise NodeError(rest.decode(errors="replace"))
    if kind == b"+":
        return rest.decode()
    if kind == b":":
        return int(rest)
    if rest == b"-1":
        return None
    if kind == b"$":
        return stream.read(int(rest) + 2)[:-2]
    return [read_reply(stream) for _ in range(int(rest))]


class Node:
    """One server with the module. `settings` are more words for its command line.

    On a `network`, the other nodes and the front ends reach it through relays.
    """

    def __init__(
        self, folder, *settings, clustered=False, module=MODULE, host="127.0.0.1", network=None
    ):
        self.host, self._network = host, network
        self.port, self.bus_port, *relay_ports = free_ports(4, host)
        self.announced = relay_ports if network else [self.port, self.bus_port]
        self.address = f"{host}:{self.announced[0]}"
        self.flags = ("--cluster", self.address, "--cluster-timeout", "20s")
        self.folder = folder / f"{host}-{self.port}"
        self.folder.mkdir()
        self.command = [SERVER, "--bind", host, "--port", self.port, "--save", ""]
        self.command += ["--logfile", "log", "--repl-diskless-sync-delay", 0, *settings]
        if module:
            self.command += ["--loadmodule", module]
        if clustered:
            self.command += ["--cluster-enabled", "yes", "--cluster-port", self.bus_port]
            self.command += ["--cluster-require-full-coverage", "no"]
        if network:
            self.command += ["--bind-source-addr", host, "--protected-mode", "no"]
            self.command += ["--cluster-announce-ip", host]
            self.command += ["--cluster-announce-port", self.announced[0]]
            self.command += ["--cluster-announce-bus-port", self.announced[1]]
        self.start()

    def start(self):
        self.launch()
        wait_until(self._answers)

    def launch(self):
        command = list(map(str, self.command))
        if self._network:
            for announced, port in zip(self.announced, (self.port, self.bus_port)):
                self._network.open(self.host, announced, port)
        self.process = subprocess.Popen(command, cwd=self.folder, env=node_environment())

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(OSError, NodeError):
            self._socket = socket.create_connection((self.host, self.port), 60)
            self._stream = self._socket.makefile("rwb")
            return self.call("PING")
        return False

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def call(self, *words):
        self._stream.write(encode(*words))
        self._stream.flush()
        return read_reply(self._stream)

    def info(self, *command):
        text = self.call(*command or ["INFO"]).decode()
        return dict(re.findall(r"^(\w+):(.*?)\r$", text, re.MULTILINE))

    def partitions(self):
        return sorted(self.call("KEYS", "alreadyseen:*:*:*"))

    def is_master(self):
        return self.call("ROLE")[0] == b"master"

    def has_caught_up_with(self, master):
        mine, theirs = self.info(), master.info()
        return mine.get("master_link_status") == "up" and (
            mine["master_repl_offset"] == theirs["master_repl_offset"]
        )

    def rewrite_aof(self):
        """While the node has another child, as just after a replica has joined, it waits."""
        self.call("BGREWRITEAOF")
        pending = ("aof_rewrite_scheduled", "aof_rewrite_in_progress")
        wait_until(lambda: "1" not in map(self.info().get, pending))
        assert self.info()["aof_last_bgrewrite_status"] == "ok"

    def kill(self):
        self.process.kill()
        self.process.wait()
        for port in self.announced if self._network else ():
            self._network.close(self.host, port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Fails the test if the node has crashed."""
        outcome = self.process.poll()
        self.kill()
        assert outcome in (None, -signal.SIGKILL), self.log


class Cluster(ExitStack):
    """Three masters, by default with a replica each."""

    def __init__(self, folder, *settings, replicas=True, network=None):
        super().__init__()
        self.network = network
        self._arguments = folder, settings, replicas

    def __enter__(self):
        folder, settings, replicas = self._arguments
        with ExitStack() as stack:
            self.nodes = []
            for number in range(6 if replicas else 3):
                host = f"127.0.0.{11 + number if self.network else 1}"
                node = Node(folder, *settings, clustered=True, host=host, network=self.network)
                self.nodes.append(stack.enter_context(node))
            self._form()
            self.push(stack.pop_all())
        self.flags = self.nodes[0].flags
        return self

    def _form(self):
        for number, node in enumerate(self.nodes):
            node.id = node.call("CLUSTER", "MYID").decode()
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes[:3]):
            first, end = SLOTS * number // 3, SLOTS * (number + 1) // 3
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                node.call("CLUSTER", "MEET", other.host, *other.announced)
        self.wait_for_gossip(lambda text: text.count(" connected") == len(self.nodes))
        for master, replica in zip(self.nodes, self.nodes[3:]):
            replica.call("CLUSTER", "REPLICATE", master.id)
        self.wait_for_gossip(lambda text: text.count("slave") == len(self.nodes) - 3)
        self.wait_for_replicas()
        wait_until(
            lambda: all(n.info("CLUSTER", "INFO")["cluster_state"] == "ok" for n in self.nodes)
        )

    def wait_for_gossip(self, condition):
        """By itself a node pings only one other each second. A MEET carries the same news, so it
        is sent to each node that is behind, unless the last one is still on its way. Not on
        Valkey, where it replaces a link that is then slow to come back."""
        due = math.inf if "valkey" in SERVER else time.monotonic()

        def has_spread():
            nonlocal due
            views = {node: node.call("CLUSTER", "NODES").decode() for node in self.nodes}
            behind = [node for node, view in views.items() if not condition(view)]
            is_meeting = any("handshake" in view for view in views.values())
            if time.monotonic() >= due and not is_meeting:
                due = time.monotonic() + 0.3
                for listener, node in product(behind, self.nodes):
                    if node is not listener:
                        node.call("CLUSTER", "MEET", listener.host, *listener.announced)
            return not behind and not is_meeting

        wait_until(has_spread)

    def masters(self):
        alive = (node for node in self.nodes if node.process.poll() is None)
        return [node for node in alive if node.is_master()]

    def replica_of(self, master):
        """None unless it has one. Every node must be running."""
        followed = [master.host.encode(), master.announced[0]]
        return next((node for node in self.nodes if node.call("ROLE")[1:3] == followed), None)

    def wait_for_replicas(self):
        pairs = list(zip(self.nodes, self.nodes[3:]))
        wait_until(lambda: all(replica.has_caught_up_with(master) for master, replica in pairs))

    def wait_until_settled(self):
        """Until three masters each have a replica in step with them, and every node knows it."""

        def is_settled():
            masters = self.masters()
            replicas = [self.replica_of(master) for master in masters]
            if len(masters) != 3 or None in replicas:
                return False
            views = [node.call("CLUSTER", "NODES").decode() for node in self.nodes]
            return (
                all(replica.info().get("master_link_status") == "up" for replica in replicas)
                and all("fail" not in view and view.count("slave") == 3 for view in views)
                and all(n.info("CLUSTER", "INFO")["cluster_state"] == "ok" for n in self.nodes)
            )

        self.wait_for_gossip(lambda text: text.count("slave") == 3)
        wait_until(is_settled)

    def partitions(self):
        return sorted(key for master in self.masters() for key in master.partitions())

    def move_slot(self, key, source, target, midway=lambda: None):
        """The steps of `redis-cli --cluster reshard`, for the slot of one key."""
        slot = source.call("CLUSTER", "KEYSLOT", key)
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        if keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source.call("MIGRATE", target.host, target.port, "", 0, 60_000, "KEYS", *keys)
        midway()
        for master in (target, source):
            master.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)
