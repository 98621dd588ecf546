"""`ostrich explain`: the kernels and mixtures of a compositional model, and one nucleus's votes."""

from argparse import Namespace

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.datasets.labelled import open_slide
from ostrich.errors import ModelError, SettingsError, SlideError
from ostrich.models.compositional.likelihood import GRID, ROTATIONS
from ostrich.models.compositional.model import CompositionalModel
from ostrich.models.loading import load_model
from ostrich.models.spec import PATCH_PX
from ostrich.slides.source import Box

_COLOURS = np.vstack([[0.08, 0.08, 0.08], colormaps["Paired"](range(11))[:, :3]])


def main(arguments: Namespace) -> None:
    model = load_model(arguments.model)
    if not isinstance(model, CompositionalModel):
        raise ModelError(
            f"{arguments.model}: only compositional models can be explained. Leave out --model."
        )
    if bool(arguments.slide) != bool(arguments.at):
        raise SettingsError("To explain a nucleus, give both its slide and --at X Y.")
    heights = [1.5, 3, 3.6][: 3 if arguments.slide else 2]
    figure = Figure(figsize=(13, sum(heights)), layout="constrained")
    rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).ravel()
    _kernels(rows[0], model)
    _mixtures(rows[1], model)
    if arguments.slide:
        _votes(rows[2], model, _patch(arguments, model))
    with writing(arguments.out) as unfinished:
        figure.savefig(unfinished, format="png", dpi=110)
    print(f"Wrote {arguments.out}")


def _patch(arguments: Namespace, model: CompositionalModel) -> NDArray[np.uint8]:
    source, slide, reading = open_slide(arguments.slide, arguments.mpp, arguments.channel)
    if reading.modality != "fluorescence":
        raise SlideError(f"{arguments.slide}: it is a brightfield slide. Give a fluorescence one.")
    frame, (x, y) = slide.at_mpp(model.mpp), arguments.at
    box = Box(int(y / frame.scale_y), int(x / frame.scale_x), 0, 0).grown(PATCH_PX // 2)
    return reading.seen(reading.view(source, frame), box)


def _kernels(row: SubFigure, model: CompositionalModel) -> None:
    views = model.arrays["kernel_views"]
    row.suptitle("Kernels, each with the mean of the training patches whose middle fits it best")
    for n, axes in enumerate(np.ravel(row.subplots(1, len(_COLOURS)))):
        axes.imshow(views[n], "gray", vmin=0, vmax=views.max())
        axes.set(
            xticks=[],
            yticks=[],
            xlabel=f"{n}: {'nucleus' if model.arrays['is_foreground'][n] else 'around'}",
        )
        axes.spines[:].set(color=_COLOURS[n], linewidth=4)


def _mixtures(row: SubFigure, model: CompositionalModel) -> None:
    row.suptitle("Mixtures: the kernels that each expects, and the width of its window")
    for n, axes in enumerate(np.ravel(row.subplots(2, 10))):
        axes.imshow((model.arrays["alphas"][n] @ _COLOURS).reshape(GRID, GRID, 3).clip(0, 1))
        axes.set(
            xticks=[],
            yticks=[],
            xlabel=f"{n}: {GRID * model.arrays['spacings_px'][n] * model.mpp:.0f} µm",
        )


def _votes(row: SubFigure, model: CompositionalModel, patch: NDArray[np.uint8]) -> None:
    maps = model.predict(patch[None]).maps[0]
    labels, found = model.detect(maps)
    if not (label := labels[PATCH_PX // 2, PATCH_PX // 2]):
        raise SettingsError(
            "No nucleus lies at --at. Give the x_px and y_px of one from this model's results."
        )
    mixture, rotation, templates = (
        found.mixtures[label - 1],
        found.rotations[label - 1],
        model.templates,
    )
    used = np.flatnonzero(templates.masks[mixture])
    rows, columns = (
        (found.places[label - 1] + templates.offsets[mixture, rotation, used])
        .clip(0, PATCH_PX - 1)
        .T
    )
    kernels = maps[1, rows, columns].astype(int)
    votes = templates.masks[mixture, used] * (
        templates.log_alphas[mixture, used, kernels] + np.log(len(_COLOURS))
    )
    row.suptitle(
        f"The nucleus: mixture {mixture} at {rotation * 360 // ROTATIONS}°, likelihood "
        f"{found.scores[label - 1]:.2f}"
    )
    *pictures, bars = np.ravel(row.subplots(1, 4))
    for axes, title in zip(
        pictures, ("Outline", "Parts: the best kernel", "Votes: red for, blue against"), strict=True
    ):
        axes.imshow(_COLOURS[maps[1].astype(int)] if axes is pictures[1] else patch[..., 0], "gray")
        axes.set(
            title=title,
            xticks=[],
            yticks=[],
            xlim=(columns.min() - 8, columns.max() + 8),
            ylim=(rows.max() + 8, rows.min() - 8),
        )
    pictures[0].contour(labels == label, [0.5], colors="lime")
    pictures[2].scatter(
        columns, rows, 30, votes, cmap="bwr", vmin=-abs(votes).max(), vmax=abs(votes).max()
    )
    bars.bar(range(len(_COLOURS)), np.bincount(kernels, votes, len(_COLOURS)), color=_COLOURS)
    bars.set(
        title="Votes by kernel", xticks=range(len(_COLOURS)), ylabel="log-likelihood over chance"
    )
