"""curves.png: how a training went."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ostrich.atomic import writing

_TITLES = {"pq": "PQ, or F1 of points,", "dice": "Dice, or recall of points,"}
_FOR_POINTS = {"pq": "point_f1", "dice": "point_recall"}


def plot_curves(path: Path, history: list[dict[str, Any]]) -> None:
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    loss, *panels = figure.subplots(1, 3, sharex=True)
    steps = [entry["step"] for entry in history]
    loss.plot(steps, [entry["loss"] for entry in history], "o-")
    loss.set(title="Loss of the last batch", xlabel="step")
    for axes, (metric, title) in zip(panels, _TITLES.items(), strict=True):
        for name in history[0]["validation"]:
            values = [entry["validation"][name] for entry in history]
            values = [one.get(metric, one.get(_FOR_POINTS[metric])) for one in values]
            axes.plot(steps, values, "o-", label=name.replace("$", r"\$"))
            axes.legend()
        axes.set(title=f"{title} on validation data", xlabel="step")
    with writing(path) as unfinished:
        figure.savefig(unfinished, format="png")
