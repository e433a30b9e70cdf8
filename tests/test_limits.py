"""Input past a limit is refused clearly, in a process that has too little memory to attempt it."""

import os
import subprocess
import sys

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA to cover mappings"),
    pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer maps terabytes"),
]

CAPPED = """
import resource
import numpy as np, polars as pl, psutil
from pathlib import Path
from linreg import *
from linreg.limits import *

Path("warm.csv").write_text("x,y\\n1,2\\n2,3\\n4,4\\n")
fit("warm.csv")
cap = psutil.Process().memory_info().data + 700_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

def sparse_file(name, start, size):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)
    return name

def text_file(text):
    Path("table.csv").write_text(text)
    return "table.csv"

ones, rows = np.broadcast_to(1.0, (20_000, MAX_MOMENT_COLUMNS)), np.arange(40_000)
try:
    {call}
except InputError as error:
    print(error)
"""

CALLS = {
    "fit(ones, ones[:, 0])": "limit of 10,000",
    "fit_cv(ones, ones[:, 0])": "over the limit",
    "fit_cv(ones[:, :5000], ones[:, 0], folds=50)": "use fewer folds",
    "fit_cv(np.eye(20, 100_000), rows[:20], penalties=10_000)": "use fewer penalties",
    "Moments(ones, ones[:, 0])": "limit of 10,000",
    "fit(pl.DataFrame({'g': rows % 20_000, 'y': rows}), 'y', categorical='g')": "over 5,000 levels",
    "fit(pl.DataFrame({'g': rows[:9000], 'y': rows[:9000]}), 'y', categorical='g')": "over 5,000 levels",
    "fit(pl.DataFrame({'a': rows % 4000, 'b': rows % 4001, 'c': rows % 4003}), rows, categorical=list('abc'))": (
        "limit of 10,000"
    ),
    "fit(text_file('g,y\\n' + ''.join(f'level {i},{i % 7}\\n' for i in rows)))": "limit of 5,000 levels",
    "fit(text_file(('1,' * MAX_TABLE_COLUMNS + '1\\n') * 3))": "the limit is 100,000",
    "fit(sparse_file('line.csv', b'x,y\\n1,', 10**10))": "line longer than the limit",
    "load(sparse_file('model.json', b'{', MAX_MODEL_FILE_BYTES + 1))": "over the limit",
}


@pytest.mark.parametrize("call", CALLS)
def test_refused_within_the_cap(call, tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", CAPPED.format(call=call)], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert CALLS[call] in result.stdout, result.stderr
