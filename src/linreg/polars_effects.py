"""What loading Polars does to the whole process, and the guards against it."""

import os
import sys

from linreg.errors import LinregError

_forked_after_polars = False


def _note_fork() -> None:
    global _forked_after_polars
    _forked_after_polars = "polars" in sys.modules


def refuse_forked_polars() -> None:
    """Polars' threads do not survive a fork, and it would wait for them for ever."""
    if _forked_after_polars:
        raise LinregError(
            "Polars, which reads tables, hangs in a process forked from one that had loaded it; "
            "start workers with multiprocessing.get_context('spawn')"
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def let_ctrl_c_end_waits() -> None:
    """Polars makes Ctrl-C resume a wait for a pipe, which may last for ever."""
    import signal

    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)
