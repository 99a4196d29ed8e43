"""Six nodes and two front ends on a network that misbehaves, and a record of the calls to them."""

import logging
import os
import random
import sysconfig
from collections import Counter
from contextlib import ExitStack, contextmanager

import alreadyseen
from gateway import LONGEST_DELAY, Gateway
from harness import Server, pb
from history import Event, History
from network import Network
from nodes import Cluster, free_port_pairs
from processes import wait_until

NODE_SETTINGS = ("--cluster-node-timeout", 1500, "--appendonly", "yes", "--repl-timeout", 5)
NODE_SETTINGS += ("--repl-ping-replica-period", 1, "--cluster-allow-replica-migration", "no")
NODE_SETTINGS += ("--propagation-error-behavior", "panic-on-replicas")
# So strict that no SEEN is a false positive, and with so little room for answers that some go.
FILTERS = {
    "sharded": ("--expected-size", 200_000, "--hash-count", 48, "--shards", 8),
    # It starts small, so that it grows during the run.
    "fingerprint": ("--engine", "fingerprint", "--capacity", 1000),
}
SITE = "example.org"
FRONT_END = ("--cluster-timeout", "700ms", "--retry-memory", "16KiB", "--threads", 8)
FAKETIME = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/faketime/libfaketimeMT.so.1"
APPLY = b"$17\r\nalreadyseen.apply\r\n"


def send_admin_call(client, call, *name):
    if call == "clear":
        client.admin.clear_filter("default")
    elif call == "forget site":
        client.forget_site(SITE)
    elif call == "add rule":
        # No URL has this parameter, so every key stays as it is while the revision rises.
        update = pb.FilterUpdate()
        update.add_strip_params.add(name=name[0])
        client.admin.update_filter(update)
    else:
        getattr(client.admin, call)("default", *name)


class FrontEnd:
    """One that can be restarted at its address, and whose wall clock can be set."""

    def __init__(self, folder, cluster, port, engine):
        self._folder, self.address = folder, f"127.0.0.1:{port}"
        self._filter = FILTERS[engine]
        self._seeds = ",".join(node.address for node in cluster.nodes)
        self._clock = folder / f"clock-{port}"
        self.set_clock(0)
        self.start()

    def set_clock(self, seconds_ahead):
        temporary = self._clock.with_suffix(".new")
        temporary.write_text(f"{seconds_ahead:+}\n")
        temporary.replace(self._clock)

    def start(self):
        assert os.path.exists(FAKETIME), "install libfaketime"
        env = {
            "LD_PRELOAD": FAKETIME,
            "FAKETIME_TIMESTAMP_FILE": str(self._clock),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        flags = ("--cluster", self._seeds, *FRONT_END)
        self.server = Server(self._folder, flags, self._filter, listen=self.address, env=env)
        self.process = self.server.process

    def kill(self):
        assert self.process.poll() is None, self.server.log
        self.server.kill()
        self.server.close()

    def close(self):
        assert self.process.poll() in (None, -9), self.server.log
        self.server.kill()


class Testbed(ExitStack):
    def __init__(self, folder, seed, engine):
        super().__init__()
        self._engine = engine
        self._folder, self._random = folder, random.Random(seed)
        self._trouble_rate = 0.0
        self._wanted, self._caught = None, []
        self.counts = Counter()
        logging.getLogger("alreadyseen").setLevel(logging.ERROR)

    def __enter__(self):
        with ExitStack() as stack:
            self.network = stack.enter_context(Network())
            self.network.tamper = self._tamper
            cluster = Cluster(self._folder, *NODE_SETTINGS, network=self.network)
            self.cluster = stack.enter_context(cluster)
            self.fronts, self.gateways = [], []
            # Below the ports that the system hands out, so that none is taken during a restart.
            for port in free_port_pairs(2):
                self.fronts.append(FrontEnd(self._folder, cluster, port, self._engine))
                stack.callback(self.fronts[-1].close)
                self.gateways.append(
                    Gateway(self.fronts[-1].address, self._random.random(), self._catch)
                )
                stack.callback(self.gateways[-1].close)
            self.push(stack.pop_all())
        self.history = History()
        self._set_trouble_rates(of_batches=0.06, of_commands=0.01)
        return self

    def _set_trouble_rates(self, of_batches, of_commands):
        self._trouble_rate = of_commands
        for gateway in self.gateways:
            gateway.trouble_rate = of_batches

    def _tamper(self, data):
        if (
            not data.startswith(APPLY, len(b"*3\r\n"))
            or self._random.random() >= self._trouble_rate
        ):
            return 0, None
        delay = self._random.uniform(0.05, LONGEST_DELAY)
        is_held = self._random.random() < 0.3
        self.counts[f"command {'held' if is_held else 'repeated'}"] += 1
        return (delay, None) if is_held else (0, delay)

    def _catch(self, method, request, deliver):
        wanted = self._wanted
        if not (wanted and method.endswith("/Add") and wanted in request):
            return False
        self._wanted = None
        self._caught.append(deliver)
        return True

    @contextmanager
    def catch_add(self, url):
        """Holds the next Add of that URL. Gives a list that gets the function that delivers it."""
        self._wanted, self._caught = url.encode(), []
        yield self._caught
        self._wanted = None

    def fault_counts(self):
        return sum((gateway.counts for gateway in self.gateways), self.counts)

    def client(self, first):
        """A worker's: it goes through the gateways, and turns to the other front end."""
        address = ",".join(self.gateways[n].address for n in (first, 1 - first))
        return alreadyseen.Client(address, timeout=1.5, retry_for=20)

    def direct_client(self, front):
        """One that stays with its front end, and waits for it."""
        return alreadyseen.Client(self.fronts[front].address, timeout=30, retry_for=20)

    def ask(self, client, call, urls):
        start = self.history.now()
        try:
            verdicts = getattr(client, call)(urls)
        except alreadyseen.Unavailable as error:
            verdicts = error.verdicts
        names = [verdict.name for verdict in verdicts]
        self.history.record(call, urls, names, start, self.history.now())
        return names

    def administer(self, front, call, *name, snapshot=None):
        start, outcome = self.history.now(), "OK"
        with alreadyseen.Client(self.fronts[front].address, retry_for=0) as client:
            try:
                send_admin_call(client, call, *name)
            except alreadyseen.Error as error:
                print(f"{start:9.3f}   {call} failed: {error}"[:160], flush=True)
                outcome = "UNKNOWN"
        event = Event(call, outcome, start, self.history.now(), snapshot)
        self.history.record_on_filter(event)
        return event

    def repair(self):
        self.network.heal()
        for node in self.cluster.nodes:
            if node.process.poll() is not None:
                assert node.process.poll() == -9, node.log
                node.start()
        self.cluster.wait_until_settled()
        for front in self.fronts:
            if front.process.poll() is not None:
                front.close()
                front.start()

    def calm_down(self):
        """Ends the faults, and waits for what is still held up."""
        self._set_trouble_rates(of_batches=0, of_commands=0)
        for gateway in self.gateways:
            gateway.deliver_all()
        wait_until(self.network.is_holding_nothing)
        self.repair()
