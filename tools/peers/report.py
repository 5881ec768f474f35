"""A comparison's results as Markdown tables and as a plot."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from contest import Row

OURS = "warpkiln"
Results = Mapping[str, Sequence[Row]]


def table(rows: Sequence[Row], floor: Callable[[Row], float]) -> str:
    """The fastest of each row is bold."""
    names = list(dict.fromkeys(name for row in rows for name in row.microseconds))
    lines = [["Case", "Floor", *names], ["---"] * (2 + len(names))]
    for row in rows:
        fastest = min(row.microseconds.values())
        cells = {
            n: f"**{t:.2f}**" if t == fastest else f"{t:.2f}" for n, t in row.microseconds.items()
        }
        lines.append([row.case, f"{floor(row):.2f}", *(cells.get(name, "") for name in names)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(results: Results, gpu: str, path: Path) -> None:
    """A bar for each case: the time of its fastest peer over ours."""
    from matplotlib.figure import Figure

    heights = [len(rows) for rows in results.values()]
    figure = Figure(
        figsize=(8, 0.8 + 0.26 * sum(heights) + 0.4 * len(heights)), layout="constrained"
    )
    panels = figure.subplots(len(heights), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for panel, (title, rows) in zip(panels, results.items(), strict=True):
        for row in rows:
            peers = {
                name: time for name, time in row.microseconds.items() if not name.startswith(OURS)
            }
            if not peers:
                continue
            best = min(peers, key=peers.__getitem__)
            ratio = peers[best] / row.microseconds[OURS]
            bars = panel.barh(row.case, ratio, color="#2b7bba" if ratio >= 1 else "#c8643c")
            panel.bar_label(bars, [f"{ratio:.2f}x {best}"], padding=4, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_title(title, loc="left", fontsize=10)
        panel.invert_yaxis()
        panel.margins(x=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(f"Speed against the fastest peer ({gpu})")
    figure.savefig(path, dpi=110)
