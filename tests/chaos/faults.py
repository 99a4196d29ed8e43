"""The faults. Each starts from a settled cluster, and leaves it to Testbed.repair."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from nodes import NodeError
from processes import stalled

# Longer than any election needs. A fault goes on if none has been held by then.
ELECTION_SECONDS = 8


def pick_shard(bed, rng):
    master = rng.choice(bed.cluster.masters())
    return master, bed.cluster.replica_of(master)


def await_promotion(bed, replica, seconds=ELECTION_SECONDS):
    deadline = time.monotonic() + seconds
    while not replica.is_master() and time.monotonic() < deadline:
        time.sleep(0.05)
    bed.counts["failovers"] += replica.is_master()


def order_failover(bed, replica, *mode):
    with suppress(NodeError):  # It may have just been elected, or lost its master.
        replica.call("CLUSTER", "FAILOVER", *mode)
    await_promotion(bed, replica, 3)


@contextmanager
def two_callers(bed, rng):
    """A client of each front end, and URLs of their own that are seen. Workers may all be waiting
    at the moment that matters, so these are there to forget the URLs and to ask again."""
    urls = [f"https://example.org/{rng.random()}" for _ in range(40)]
    front = rng.randrange(2)
    with bed.direct_client(front) as near, bed.direct_client(1 - front) as far:
        bed.ask(near, "add", urls)
        bed.administer(front, "flush")
        yield bed.fronts[front], near, far, urls


def freeze_master_and_front_end(bed, rng):
    """As if their host had frozen. It wakes before its network does."""
    master, replica = pick_shard(bed, rng)
    with two_callers(bed, rng) as (front, near, far, urls), ThreadPoolExecutor(1) as pool:
        with stalled(master):
            bed.network.cut(master, bed.cluster.nodes)
            with stalled(front):
                await_promotion(bed, replica)
                # Or the Forget would wait in the old master's socket, and reach it too.
                bed.ask(far, "contains", urls)
                bed.ask(far, "forget", urls)
                asked = pool.submit(bed.ask, near, rng.choice(("add", "contains")), urls)
                time.sleep(0.1)
            time.sleep(rng.choice((0, 0.05)))
        asked.result()


def depose_master_behind_its_back(bed, rng):
    """Front ends can still reach it."""
    master, replica = pick_shard(bed, rng)
    with two_callers(bed, rng) as (_, near, far, urls):
        bed.network.cut(master, bed.cluster.nodes)
        if mode := rng.choice((None, "FORCE", "TAKEOVER")):
            order_failover(bed, replica, mode)
        else:
            await_promotion(bed, replica)
        bed.ask(far, "forget", urls)
        bed.ask(near, "contains", urls)


def kill_master_whose_replica_is_behind(bed, rng):
    master, replica = pick_shard(bed, rng)
    with two_callers(bed, rng) as (_, near, far, urls):
        bed.network.cut(master, [replica])
        master.call("CLIENT", "KILL", "TYPE", "replica")
        far.retry_for = 0
        bed.ask(far, "forget", urls)
        master.kill()
        await_promotion(bed, replica)
        bed.ask(near, "contains", urls)


def kill_master(bed, rng):
    """It is restarted after its replica has taken over, or before."""
    master, replica = pick_shard(bed, rng)
    master.kill()
    await_promotion(bed, replica, rng.choice((0, ELECTION_SECONDS)))


def kill_replica_and_then_master(bed, rng):
    """The replica comes back first, without what was forgotten while it was away."""
    master, replica = pick_shard(bed, rng)
    with two_callers(bed, rng) as (_, near, far, urls):
        replica.kill()
        bed.ask(far, "forget", urls)
        master.kill()
        replica.start()
        await_promotion(bed, replica, 4)
        near.retry_for = 0
        bed.ask(near, "contains", urls)


def deliver_first_try_after_a_forget(bed, rng):
    """Its resend has long been answered. In between there may be a failover or another change."""
    with two_callers(bed, rng) as (_, near, far, urls):
        front = rng.randrange(2)
        with bed.client(first=front) as client, bed.catch_add(urls[0]) as caught:
            bed.ask(client, "add", urls)
        meanwhile = rng.choice((None, None, "failover", "clear", "forget site"))
        if meanwhile == "failover":
            fail_over_in_order(bed, rng)
        elif meanwhile:
            bed.administer(front, meanwhile)
        bed.ask(far, "forget", urls)
        assert caught, "the Add got past the gateway"
        for deliver in caught:
            deliver()
        bed.ask(near, "contains", urls)


def fail_over_in_order(bed, rng):
    order_failover(bed, pick_shard(bed, rng)[1])


def freeze_some_processes(bed, rng):
    with ExitStack() as frozen:
        for owner in rng.sample(bed.cluster.nodes + bed.fronts, rng.randint(1, 3)):
            frozen.enter_context(stalled(owner))
        time.sleep(rng.uniform(0.2, 4))


def kill_front_end(bed, rng):
    rng.choice(bed.fronts).kill()
    time.sleep(rng.uniform(0, 1))


def skew_clocks(bed, rng):
    """They stay so during the faults that follow."""
    for front in bed.fronts:
        front.set_clock(rng.choice((0, 2, -2, 700, 3600, -3600, 86400)))


FAULTS = [
    freeze_master_and_front_end,
    depose_master_behind_its_back,
    kill_master_whose_replica_is_behind,
    kill_master,
    kill_replica_and_then_master,
    fail_over_in_order,
    freeze_some_processes,
    kill_front_end,
    skew_clocks,
    deliver_first_try_after_a_forget,
]
