"""What cell types are told by: a nucleus, the tissue around it, and the same for its neighbours.

Nothing depends on a setting or on which way the slide lies.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.runs import Runs

_COLOURS = "red", "green", "blue"
# Sizes and densities are logarithms, so a stronger stain only adds to them.
_OWN = (
    *("size", "length", "width", "raggedness", "grain", "speckle", "hollowness"),
    *(f"nucleus_{colour}" for colour in _COLOURS),
    *(f"ring_{colour}" for colour in _COLOURS),
    *("ring_grain", "ring_speckle", "ring_crowding"),
    *(f"map_{n}" for n in range(3)),  # the model's probability of each type, less a third
)
RING_UM, RADII_UM = 3.0, (16, 40)
APPEARANCE = (
    *_OWN,
    *(f"{one}_{r}um" for r in RADII_UM for one in (*_OWN, "count", "order", "alignment")),
)
_SHAPE, _FAINT = 4, 0.03  # how many of `_OWN` tell the shape; a density that counts as none
_CORE = 0.4**0.5  # of the axes: the middle that the whole is compared with


def describe(
    labels: NDArray[np.int32],
    runs: Runs,
    image: NDArray[np.uint8],
    densities: NDArray[np.float32],
    types: NDArray[np.float32] | None,
    *,
    mpp: float,
    type_stride_px: int,
) -> NDArray[np.float16]:
    """`APPEARANCE` for each nucleus of `labels`, in which negative pixels were not read.

    `densities` has the amount of stain for each colour and value of `image`.
    """
    shapes = _shapes(runs.spans, runs.offsets)
    row, column, area, long, short, angle, border = shapes.T
    own = np.zeros((len(runs), len(_OWN)))
    own[:, :_SHAPE] = np.log([area * mpp**2, long * mpp, short * mpp, border / np.sqrt(area)]).T
    own[:, _SHAPE:-3] = _stains(
        labels, image, densities, (runs.spans, runs.offsets), shapes, RING_UM / mpp
    )
    if types is not None:
        logits = _pooled(types, runs.spans, runs.offsets, type_stride_px) / area[:, None]
        odds = np.exp(logits - logits.max(1, keepdims=True))
        own[:, -3:] = odds / odds.sum(1, keepdims=True) - 1 / 3
    axes = (1 - short / long)[:, None] * np.column_stack([np.cos(2 * angle), np.sin(2 * angle)])
    by_row, parts = np.argsort(row, kind="stable"), [own]
    values = np.column_stack([own, axes, np.ones(len(own))])[by_row]
    for radius_um in RADII_UM:
        sums = np.empty_like(values)
        sums[by_row] = _sums_around(row[by_row], column[by_row], values, radius_um / mpp)
        means = sums[:, :-1] / sums[:, -1:]
        order, alignment = np.hypot(*means[:, -2:].T), (means[:, -2:] * axes).sum(1)
        parts += [means[:, :-2], np.column_stack([np.log(sums[:, -1]), order, alignment])]
    return np.hstack(parts).astype(np.float16)


@njit(cache=True, nogil=True)
def _shapes(spans: NDArray, offsets: NDArray) -> NDArray[np.float64]:
    """Centre, area, the half axes and angle of the like ellipse, and the length of the border."""
    shapes = np.empty((len(offsets) - 1, 7))
    for index in range(len(shapes)):
        top, left, _ = spans[offsets[index]]
        area = y = x = yy = xy = xx = border = 0.0
        before = after = 0
        for run in range(offsets[index], offsets[index + 1]):
            r, first, stop = spans[run, 0] - top, spans[run, 1] - left, spans[run, 2] - left
            count, middle = stop - first, (first + stop - 1) / 2
            area, y, x = area + count, y + count * r, x + count * middle
            yy, xy = yy + count * (r * r + 1 / 12), xy + count * r * middle
            xx += count * (middle * middle + count * count / 12)
            border += np.hypot(first - before, 1) + np.hypot(stop - after, 1) if r else count
            before, after = first, stop
        y, x = y / area, x / area
        yy, xy, xx = yy / area - y * y, xy / area - x * y, xx / area - x * x
        mean, gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        long, short = 2 * np.sqrt(mean + gap), 2 * np.sqrt(max(mean - gap, 1 / 12))
        angle = np.arctan2(2 * xy, xx - yy) / 2
        shapes[index] = top + y, left + x, area, long, short, angle, border + after - before
    return shapes


@njit(cache=True, nogil=True, fastmath=True)
def _stains(
    labels: NDArray,
    image: NDArray,
    densities: NDArray,
    runs: tuple,
    shapes: NDArray,
    ring_px: float,
) -> NDArray[np.float64]:
    """Inside each nucleus, and between the nuclei in its ellipse grown by `ring_px`."""
    found, (spans, offsets) = np.empty((len(shapes), 12)), runs
    chords = np.empty((len(labels), 3), np.int32)
    for index in range(len(shapes)):
        y, x, _, long, short, angle, _ = shapes[index]
        own = spans[offsets[index] : offsets[index + 1]]
        around = _chords(y, x, long + ring_px, short + ring_px, angle, chords)
        # Red tells most of a nucleus, and green of cytoplasm.
        for part, (where, label) in enumerate(((own, index + 1), (around, 0))):
            count, others, colours, square, step = _sums(
                labels, image, densities, where, label, part
            )
            mean = colours[part] / max(count, 1)
            spread = np.sqrt(max(square / max(count, 1) - mean * mean, 0))
            found[index, 9 * part] = spread / (mean + _FAINT)
            found[index, 9 * part + 1] = step / max(count, 1) / (mean + _FAINT)
            for colour in range(3):
                amount = colours[colour] / max(count, 1)
                found[index, 3 + 3 * part + colour] = np.log(amount + _FAINT)
            if not part:
                area = count
        others = max(others - area, 0)
        found[index, 11] = others / max(others + count, 1)
        core = _chords(y, x, long * _CORE, short * _CORE, angle, chords)
        count, _, colours, _, _ = _sums(labels, image, densities, core, index + 1, 0)
        found[index, 2] = found[index, 3] - np.log(colours[0] / count + _FAINT) if count else 0
    return found


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _chords(y: float, x: float, long: float, short: float, angle: float, room: NDArray) -> NDArray:
    """The runs of an ellipse, in `room`, which has one for each row of the image."""
    cos, sin = np.cos(angle), np.sin(angle)
    tall2 = (long * sin) ** 2 + (short * cos) ** 2
    slant, wide = (long**2 - short**2) * sin * cos / tall2, long * short / tall2
    top = max(int(np.ceil(y - np.sqrt(tall2))), 0)
    stop = min(int(y + np.sqrt(tall2)) + 1, len(room))
    for row in range(top, stop):
        middle, half = x + slant * (row - y), wide * np.sqrt(max(tall2 - (row - y) ** 2, 0))
        room[row, 0], room[row, 1] = row, max(int(np.ceil(middle - half)), 0)
        room[row, 2] = max(int(middle + half) + 1, 0)
    return room[top:stop]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _sums(
    labels: NDArray, image: NDArray, densities: NDArray, spans: NDArray, label: int, colour: int
) -> tuple[int, int, tuple[float, float, float], float, float]:
    """In some runs: the pixels of a label and of any nucleus, and the former's sums.

    Those are of each density, and of one's squares and of its steps to the next pixels.
    """
    last = image.shape[2] - 1
    count, held, channel = 0, 0, min(colour, last)
    red = green = blue = square = step = 0.0
    for run in range(len(spans)):
        # Unsigned indices need no check for wrapping.
        r, one = np.uint64(spans[run, 0]), np.uint64(1)
        stop = min(spans[run, 2], labels.shape[1] - 1) if spans[run, 0] < len(labels) - 1 else 0
        for c in range(np.uint64(spans[run, 1]), np.uint64(stop)):
            held += labels[r, c] > 0
            if labels[r, c] == label:
                count += 1
                red += densities[0, image[r, c, 0]]
                green += densities[1, image[r, c, min(1, last)]]
                blue += densities[2, image[r, c, last]]
                value = densities[colour, image[r, c, channel]]
                square += value * value
                if labels[r + one, c] == label and labels[r, c + one] == label:
                    step += abs(densities[colour, image[r + one, c, channel]] - value)
                    step += abs(densities[colour, image[r, c + one, channel]] - value)
    return count, held, (red, green, blue), square, step


@njit(cache=True, nogil=True)
def _pooled(maps: NDArray, spans: NDArray, offsets: NDArray, stride_px: int) -> NDArray[np.float64]:
    sums = np.zeros((len(offsets) - 1, len(maps)))
    for index in range(len(sums)):
        for run in range(offsets[index], offsets[index + 1]):
            row, first, stop = spans[run, 0] // stride_px, spans[run, 1], spans[run, 2]
            for cell in range(first // stride_px, (stop - 1) // stride_px + 1):
                count = min(stop, (cell + 1) * stride_px) - max(first, cell * stride_px)
                for n in range(len(maps)):
                    sums[index, n] += count * maps[n, row, cell]
    return sums


@njit(cache=True, nogil=True)
def _sums_around(row: NDArray, column: NDArray, values: NDArray, radius: float) -> NDArray:
    """Rows rise. A neighbour's weight falls to 0 at the radius, so that none enters abruptly."""
    sums = values.copy()
    for one in range(np.uint64(len(row))):
        for other in range(one + np.uint64(1), np.uint64(len(row))):
            down, right = row[other] - row[one], column[other] - column[one]
            if down >= radius:
                break
            squared = down * down + right * right
            if squared < radius * radius:
                weight = 1 - squared / radius**2
                for n in range(np.uint64(values.shape[1])):
                    sums[one, n] += weight * values[other, n]
                    sums[other, n] += weight * values[one, n]
    return sums
