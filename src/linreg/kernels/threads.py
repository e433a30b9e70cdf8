"""Run `nogil` kernels over fixed spans of rows, so that the result is the same with any number of threads.

There is no OpenMP here: libgomp hangs after `fork`, and macOS wheels clash over its runtime.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from numbers import Integral
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from linreg.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

# A span of this many cells takes about 0.3 ms, which hides the 20 µs that it takes to hand one over.
SPAN_CELLS = 1 << 20
# Decomposing a matrix of this size takes about 0.2 s.
LONG_CALL_CELLS = 600_000
# On Windows, a wait without a timeout ignores Ctrl-C.
WAIT_SECONDS = 0.1
LIBRARY_CALL = "linreg-library-call"


def spans(rows: int, most: int) -> list[slice]:
    """Cut `rows` into equal spans of at most `most`. Several come in an even number, to share out evenly."""
    if rows <= most:
        return [slice(0, rows)]
    count = min(rows, -(-rows // (2 * max(most, 1))) * 2)
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1, or None; got {threads!r}")


_confined = ContextVar("confined", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Make one thread the default, for a task that shares the machine with others like it."""
    token = _confined.set(True)
    try:
        yield
    finally:
        _confined.reset(token)


def available_threads() -> int:
    """The cores that this process may use, within OMP_NUM_THREADS."""
    if _confined.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores


def blas_threads(threads: int | None) -> AbstractContextManager[object]:
    """Apply `threads` to BLAS and LAPACK."""
    return nullcontext() if threads is None else _limited_blas(int(threads))


_blas_limits: list[Any] = []


@contextmanager
def _limited_blas(threads: int) -> Iterator[None]:
    """The limit is the whole process's, so it is undone in stack order, whichever of overlapping calls ends first."""
    from threadpoolctl import threadpool_limits

    with _pool.lock:
        _blas_limits.append(threadpool_limits(threads, "blas"))
    try:
        yield
    finally:
        with _pool.lock:
            _blas_limits.pop().restore_original_limits()


def reduce(
    run: Callable[[Task], Result],
    tasks: Sequence[Task],
    merge: Callable[[Result, Result], Result],
    threads: int | None = None,
) -> Result:
    """merge(merge(run(tasks[0]), run(tasks[1])), ...), with the runs shared among threads.

    If runs fail, the error is that of the earliest task.
    """
    if len(tasks) == 1:
        return run(tasks[0])
    job = _Job(run, tasks, merge)
    _pool.lend(job.work, min(threads or available_threads(), len(tasks)) - 1)
    return job.finish()


def for_each(run: Callable[[Task], object], tasks: Sequence[Task], threads: int | None = None) -> None:
    """Run every task for its effect."""
    reduce(run, tasks, lambda first, second: None, threads)


def interruptible(function: Callable[..., Result], *arrays: Any, **options: Any) -> Result:
    """Call NumPy or LAPACK on arrays. They never look for Ctrl-C, so on large ones the caller waits instead."""
    if max(array.size for array in arrays) < LONG_CALL_CELLS:
        return function(*arrays, **options)
    from concurrent.futures import Future, wait

    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arrays, **options))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name=LIBRARY_CALL, daemon=True).start()
    while not outcome.done():
        wait([outcome], WAIT_SECONDS)
    return outcome.result()


def library_calls() -> list[threading.Thread]:
    """Those of `interruptible` that are still running, perhaps after their caller was interrupted."""
    return [thread for thread in threading.enumerate() if thread.name == LIBRARY_CALL]


def _finish_library_calls() -> None:
    """OpenBLAS hangs if the process forks or exits in the middle of a call."""
    for thread in library_calls():
        thread.join()


@atexit.register
def _finish_at_exit() -> None:
    # A script that Ctrl-C ends is killed by that signal, before OpenBLAS can hang.
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _finish_library_calls()


def read_ahead(items: Iterator[Result]) -> Iterator[Result]:
    """The same items, none of them None. If a core is free, each is made while the caller uses the one before."""
    return _made_ahead(items) if available_threads() > 1 else items


def _made_ahead(items: Iterator[Result]) -> Iterator[Result]:
    from concurrent.futures import ThreadPoolExecutor

    maker = ThreadPoolExecutor(1, "linreg-reader")  # its thread ends once this generator is gone
    following = maker.submit(next, items, None)
    while (item := following.result()) is not None:
        following = maker.submit(next, items, None)
        yield item


class _Job(Generic[Task, Result]):
    """Tasks that the caller and the pool take in order, and whose results merge in that order."""

    total: Result

    def __init__(
        self, run: Callable[[Task], Result], tasks: Sequence[Task], merge: Callable[[Result, Result], Result]
    ) -> None:
        self.run, self.merge = run, merge
        self.waiting = list(enumerate(tasks))[::-1]
        self.running = self.merged = 0
        self.results: dict[int, Result] = {}
        self.errors: dict[int, Exception] = {}
        self.changed = threading.Condition()

    def work(self) -> None:
        while True:
            with self.changed:
                if self.errors or not self.waiting:
                    return
                index, task = self.waiting.pop()
                self.running += 1
            try:
                self.deliver(index, self.run(task))
            except Exception as error:
                self.errors[index] = error
            finally:
                with self.changed:
                    self.running -= 1
                    self.changed.notify()

    def deliver(self, index: int, result: Result) -> None:
        with self.changed:
            self.results[index] = result
            while self.merged in self.results:
                result = self.results.pop(self.merged)
                self.total = self.merge(self.total, result) if self.merged else result
                self.merged += 1

    def finish(self) -> Result:
        try:
            self.work()
            with self.changed:
                while self.running:
                    self.changed.wait(WAIT_SECONDS)
        except BaseException:
            with self.changed:
                self.waiting.clear()
            raise
        if self.errors:
            raise self.errors[min(self.errors)]
        return self.total


class _Pool:
    """Daemon threads, so that an interrupted program ends without waiting for a kernel."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.size = 0
        self.lock = threading.Lock()

    def lend(self, work: Callable[[], None], threads: int) -> None:
        while self.size < threads:
            self.size += 1
            threading.Thread(target=self.serve, name="linreg", daemon=True).start()
        for _ in range(threads):
            self.jobs.put(work)

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_library_calls, after_in_child=_pool.reset)
