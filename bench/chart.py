"""The README's chart of how many times faster surefit was than the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure


def draw(ratios: dict[str, tuple[float, str]], path: Path) -> None:
    """`ratios` has each workload's ratio and the peer that it is against."""
    rows = sorted(ratios.items(), key=lambda item: item[1][0])
    figure = Figure(figsize=(8, 0.32 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([name for name, _ in rows], [ratio for _, (ratio, _) in rows], color="#0072b2", height=0.65)
    axes.bar_label(bars, [f"{ratio:.1f}×  {peer}" for _, (ratio, peer) in rows], padding=4, fontsize=9)
    axes.set_xlim(0, 1.55 * rows[-1][1][0])
    axes.set_xticks([])
    axes.set_title("Times faster than the fastest peer that reaches the optimum", loc="left", fontsize=11)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.tick_params(length=0)
    figure.savefig(path, dpi=110)
