import operator
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linreg import fit
from linreg.kernels import threads

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def test_spans_cover_the_rows_evenly(rng):
    for rows, most in rng.integers([0, 1], [200, 50], (300, 2)):
        spans = threads.spans(rows, most)
        assert [i for span in spans for i in range(span.start, span.stop)] == list(range(rows))
        assert max(span.stop - span.start for span in spans) <= most


def test_results_merge_in_order_and_the_earliest_error_wins():
    last_has_run = threading.Event()

    def run(task):
        if task == 0:
            assert last_has_run.wait(30)
        last_has_run.set() if task == 3 else None
        return [task]

    assert threads.reduce(run, range(4), operator.add, 3) == [0, 1, 2, 3]
    with pytest.raises(KeyError, match="5"):
        threads.reduce(dict.fromkeys(range(5), 0).__getitem__, range(50), operator.add, 4)


def test_omp_num_threads_is_respected(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert threads.available_threads() == 1


def test_calls_from_several_threads_share_their_inputs(rng):
    X, y = rng.normal(size=(300_000, 8)), rng.normal(size=300_000)
    model = fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        for coef, predictions in pool.map(lambda _: (fit(X, y, threads=3).coef, model.predict(X)), range(12)):
            assert_array_equal(coef, model.coef)
            assert_array_equal(predictions, model.predict(X, threads=1))


FORK = """
import os, numpy as np, linreg
X = np.random.default_rng(0).normal(size=(300_000, 8))
before = linreg.fit(X[:, 1:], X[:, 0], threads=2).coef
if os.fork() == 0:
    os._exit(int((linreg.fit(X[:, 1:], X[:, 0], threads=2).coef != before).any()))
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@posix_only
def test_a_threaded_fit_works_after_fork():
    assert subprocess.run([sys.executable, "-c", FORK], timeout=120).returncode == 0


# Each of these would run for many minutes.
LONG_CALLS = [
    "linreg.fit(np.broadcast_to(1.0, (10**10, 60)), np.broadcast_to(1.0, 10**10))",
    "core.accumulate([np.broadcast_to(1.0, (10**9, 900))], 10**9, 900, None, True)",
]


@posix_only
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(call):
    script = f"import numpy as np, linreg; from linreg.kernels import core; print(flush=True); {call}"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.3)
            os.kill(child.pid, signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=20)[1]
        finally:
            child.kill()


def test_a_long_library_call_is_waited_for_on_another_thread():
    large = np.broadcast_to(1.0, threads.LONG_CALL_CELLS)
    assert threads.interruptible(lambda _: threading.current_thread(), large) is not threading.current_thread()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        threads.interruptible(np.log, 0 * large)


def test_reading_ahead_keeps_the_order_and_the_errors():
    items = threads.read_ahead(1 / number for number in (4, 2, 1, 0))
    assert [next(items) for _ in range(3)] == [0.25, 0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(items)


CAUGHT = """
import os, signal, time
import numpy as np
from linreg.kernels import threads

def slow(_):
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1)
    print("finished", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
for _ in range(2):
    try:
        threads.interruptible(slow, np.empty(threads.LONG_CALL_CELLS))
    except KeyboardInterrupt:
        print("caught", flush=True)
    if not _ and os.fork() == 0:
        os._exit(0)
"""


@posix_only
def test_an_interrupted_library_call_ends_before_a_fork_or_an_exit():
    result = subprocess.run([sys.executable, "-c", CAUGHT], capture_output=True, text=True, timeout=60)
    assert result.stdout.split() == ["caught", "finished"] * 2
