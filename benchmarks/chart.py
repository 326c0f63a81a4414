"""Draw the times that `run.py --json` wrote. Usage: chart.py TIMES.json CHART.svg"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

MARKERS = {"srcdiff": "o", "srcdiff jit": "D", "autograd": "x", "torch": "+", "jax": "s"}


def main(source, target):
    results = json.loads(Path(source).read_text())
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    for tool, marker in MARKERS.items():
        ratios = {
            name: each["seconds"][tool] / each["seconds"]["hand"]
            for name, each in results.items()
            if isinstance(each["seconds"][tool], float)
        }
        if ratios:
            axes.plot(list(ratios.values()), list(ratios), marker, label=tool)
    axes.axvline(1.0, color="gray", linewidth=1)
    axes.set(xscale="log", xlabel="Time over the manually derived NumPy gradient (left is faster)")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
