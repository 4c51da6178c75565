"""Draws the leads in the README's table of speeds: python benches/leads.py."""

import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent


def main() -> None:
    readme = (ROOT / "README.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+?) \|.*\| ([\d.]+)× (.+) \|$", readme, re.MULTILINE)[::-1]
    leads = [float(lead) for _, lead, _ in rows]

    pyplot = import_module("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "leads"})
    figure, axes = pyplot.subplots(figsize=(9, 0.9 + 0.3 * len(rows)), layout="constrained")
    colours = ["#2b6cb0" if lead >= 1 else "#c05621" for lead in leads]
    axes.barh([row[0] for row in rows], [it - 1 for it in leads], left=1, color=colours)
    for at, (_, lead, peer) in enumerate(rows):
        axes.text(1.05 * max(1, float(lead)), at, f"{lead}× {peer}", va="center")
    axes.set(xscale="log", xlim=(0.5, 4 * max(leads)), xlabel="The peer's time over ours")
    axes.set_xticks([1, 2, 5, 10, 20], ["1×", "2×", "5×", "10×", "20×"])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/images/leads.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
