"""`linreg fit --scheduler`: the only place where the command touches the network."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from linreg.errors import LinregError, import_extra
from linreg.sources.block import Source
from linreg.sources.columns import Request
from linreg.tables.table import Table

CONNECT_SECONDS = 10


@contextmanager
def files_on_cluster(table: Table, options: Namespace) -> Iterator[Source]:
    """The files as a source that the scheduler's workers read."""
    distributed = import_extra("distributed", "distributed", "--scheduler")
    from linreg.sources.dask_files import open_on_workers

    try:
        client = distributed.Client(options.scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise LinregError(f"cannot reach a Dask scheduler at {options.scheduler}: {error}") from None
    roles = (options.target, options.weights, options.frequencies, options.clusters, options.features)
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise LinregError(f"the scheduler at {options.scheduler} has no workers; start one") from None
        try:
            yield open_on_workers(
                table, Request(*roles, options.categorical or (), drop_missing=options.missing == "drop")
            )
        except (distributed.KilledWorker, distributed.CancelledError, ImportError) as error:
            raise LinregError(
                f"the cluster failed; check that each worker has linreg and enough memory: {error}"
            ) from None
