"""`fit` on a local Dask cluster of single-threaded worker processes, with rows generated on the workers.

python benchmarks/cluster.py          all three parts
python benchmarks/cluster.py peers    or one: peers, scaling or billion
"""

import pickle
import sys
import time
import warnings
from contextlib import contextmanager

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster
from harness import race, report

import linreg

WIDTH = 16
PARTITION_ROWS = 500_000
COEF = np.arange(1.0, WIDTH + 1)


@contextmanager
def cluster(workers):
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        Client(local) as client,
    ):
        linreg.fit(*generated(4 * PARTITION_ROWS))  # the workers import linreg
        yield client


def _partition(block_info=None):
    """The features, and the target in the last column."""
    info = block_info[None]
    values = np.random.default_rng(info["chunk-location"][0]).random(info["chunk-shape"])
    values[:, -1] += values[:, :-1] @ COEF
    return values


def generated(rows):
    chunks = ((PARTITION_ROWS,) * (rows // PARTITION_ROWS), (WIDTH + 1,))
    table = da.map_blocks(_partition, chunks=chunks, meta=np.empty((0, 0)))
    return table[:, :-1], table[:, -1]


def bytes_moved():
    """All that this machine's processes send each other, the scheduler's own messages included."""
    return sum(nic.bytes_sent for name, nic in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))


def worker_peak_megabytes(client):
    def peak():
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if psutil.MACOS else 1e3)

    return max(client.run(peak).values())


def timed_fit(client, rows):
    X, y = generated(rows)
    before, start = bytes_moved(), time.perf_counter()
    model = linreg.fit(X, y)
    seconds, partitions = time.perf_counter() - start, rows // PARTITION_ROWS
    print(
        f"{rows:>13,} rows, {len(client.nthreads())} worker(s): {seconds:6.2f} s, {rows / seconds / 1e6:.1f}M rows/s,"
        f" peak {worker_peak_megabytes(client):.0f} MB a worker,"
        f" {(bytes_moved() - before) / partitions:,.0f} bytes moved a partition,"
        f" largest error {np.abs((model.coef - COEF) / model.stderr).max():.1f} standard errors",
        flush=True,
    )
    return seconds


def scaling(rows=100_000_000):
    seconds = []
    for workers in 1, 2:
        with cluster(workers) as client:
            seconds.append(timed_fit(client, rows))
    X, y = (part[:PARTITION_ROWS].compute() for part in generated(PARTITION_ROWS))
    fitting = race({"fit": lambda: linreg.Moments(X, y, threads=1)})["fit"].seconds
    print(f"two workers are {seconds[0] / seconds[1]:.2f}x as fast as one")
    print(
        f"a partition of {X.nbytes + y.nbytes:,} bytes becomes a summary of"
        f" {len(pickle.dumps(linreg.Moments(X, y))):,} in {fitting * 1e3:.1f} ms; the rest is generating it"
    )


def billion():
    with cluster(2) as client:
        timed_fit(client, 1_000_000_000)


def peers(rows=10_000_000):
    from dask_ml.linear_model import LinearRegression

    def lstsq(X, y):
        return da.linalg.lstsq(da.hstack([X, da.ones_like(y)[:, None]]).rechunk({1: -1}), y)[0][:-1].compute()

    with cluster(2) as client:
        for label, prepare in ("generated", tuple), ("persisted", client.persist):
            X, y = prepare(generated(rows))
            times = race(
                {
                    "linreg": lambda X=X, y=y: linreg.fit(X, y).coef,
                    "dask lstsq": lambda X=X, y=y: lstsq(X, y),
                    # Newton's method is its quickest solver here, and without a penalty it reaches the same answer.
                    "dask-ml": lambda X=X, y=y: LinearRegression(solver="newton").fit(X, y).coef_,
                },
                budget=2,
            )
            ours = times.pop("linreg")
            for name, peer in times.items():
                error = np.linalg.norm(ours.result - peer.result) / np.linalg.norm(peer.result)
                report(f"Dask fit {rows:,} x {WIDTH}, {label}", ours, name, peer, 5, error)


PARTS = {"peers": peers, "scaling": scaling, "billion": billion}


def main(names=PARTS):
    warnings.simplefilter("ignore")
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
