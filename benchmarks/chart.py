"""Draws the README's chart from the tables of docs/speed.md: `python benchmarks/chart.py`."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
SHOWN = ("fit 506", "fit 1M × 32", "fit 20k", "HC3", "lasso", "ridge", "48,000 steps from the moments", "456 MB")


def rows():
    """The work, the peer and the ratio of each row that is shown."""
    pattern = r"^\| ([^|]+) \| [^|]+ \| ([^|]+) [\d.,]+ m?s \| ([\d.]+)× \|"
    found = re.findall(pattern, (DOCS / "speed.md").read_text(encoding="utf-8").replace("`", ""), re.MULTILINE)
    return [(work, peer, float(ratio)) for work, peer, ratio in found if any(name in work for name in SHOWN)]


def main():
    works, peers, ratios = zip(*rows()[::-1], strict=True)
    figure = Figure(figsize=(8.5, 0.32 * len(works) + 0.9), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(1, 4 * max(ratios)), xlabel="Times as fast as the peer")
    bars = axes.barh(works, ratios, color="#1f5f9f", height=0.6)
    axes.bar_label(bars, [f" {ratio:g}× {peer}" for ratio, peer in zip(ratios, peers, strict=True)])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "linreg"}):
        figure.savefig(DOCS / "speed.svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return figure


if __name__ == "__main__":
    main()
