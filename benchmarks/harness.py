"""Side-by-side timing that every benchmark shares."""

import statistics
import time
from typing import NamedTuple

# Long enough for the spinning threads of BLAS and OpenMP to sleep and leave the cores to the next side.
SETTLE_SECONDS = 0.15


class Timing(NamedTuple):
    seconds: float
    result: object


def race(sides, budget=0.6, rounds=3):
    """The median time and the last result of each callable in `sides`, a dict by name.

    The sides take turns, so that a drift in the machine's speed reaches all of them. Each gets about
    `budget` seconds, and one that needs more than that for a call runs just twice.
    """
    samples = {name: [] for name in sides}
    results = {name: call() for name, call in sides.items()}
    for _ in range(rounds):
        for name, call in sides.items():
            if samples[name] and min(samples[name]) > budget:
                continue
            time.sleep(SETTLE_SECONDS)
            stop = time.perf_counter() + budget / rounds
            while (start := time.perf_counter()) < stop:
                results[name] = call()
                samples[name].append(time.perf_counter() - start)
    return {name: Timing(statistics.median(samples[name]), results[name]) for name in sides}


def report(work, ours, peer_name, peer, target, error):
    """One row of the speed table: both times, their ratio against the target, and our error."""
    ratio = peer.seconds / ours.seconds
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{work:<46} {ours.seconds * 1e3:>10.4g} ms | {peer_name:<18} {peer.seconds * 1e3:>10.4g} ms |"
        f" {ratio:>7.2f}x, target {target:<4g} {verdict:<6} | error {error:.0e}",
        flush=True,
    )
