"""The README's chart of how many times faster surefit was than the fastest peer."""

from pathlib import Path

from matplotlib.figure import Figure


def draw(ratios: dict[str, tuple[float, str]], path: Path) -> None:
    """`ratios` has each workload's ratio and the peer that it is against."""
    rows = sorted(ratios.items(), key=lambda item: item[1][0])
    figure = Figure(figsize=(8, 0.2 * len(rows) + 0.8), layout="constrained")
    axes, times = figure.subplots(), [ratio for _, (ratio, _) in rows]
    colours = ["#0072b2" if ratio >= 1 else "#d55e00" for ratio in times]
    axes.barh([name for name, _ in rows], [ratio - 1 for ratio in times], left=1, color=colours, height=0.7)
    for place, (_, (ratio, peer)) in enumerate(rows):
        axes.text(1.08 * max(ratio, 1), place, f"{ratio:.{1 if ratio >= 1 else 2}f}×  {peer}", va="center", fontsize=8)
    axes.set(xscale="log", xlim=(min(times[0], 1) / 1.2, 12 * times[-1]), ylim=(-0.6, len(rows) - 0.4))
    axes.set_xticks([])
    axes.minorticks_off()
    axes.set_title("Times faster than the fastest peer that is as right (log scale)", loc="left", fontsize=11)
    axes.spines[["top", "right", "bottom", "left"]].set_visible(False)
    axes.tick_params(length=0, labelsize=8)
    figure.savefig(path, dpi=110)
