"""GeoJSON features for QuPath, formatted a whole table at a time."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

OPENING, SEPARATOR, CLOSING = b'{"type":"FeatureCollection","features":[\n', b",\n", b"\n]}\n"
CLASSES = {True: ("Positive", (250, 62, 62)), False: ("Negative", (112, 112, 225))}


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "", null_handling="replace")


def _numbers(values: NDArray) -> pa.Array:
    return pa.array(values, mask=~np.isfinite(values)).cast(pa.string())


def _significant(values: NDArray) -> NDArray[np.float64]:
    """Five digits, whatever the scale: raw fluorescence can be tiny or huge."""
    values = values.astype(np.float64)
    with np.errstate(all="ignore"):
        factor = 10.0 ** np.clip(4 - np.floor(np.log10(np.abs(values))), 0, 15)
    return np.round(values * factor) / factor


def _measurements(measurements: dict[str, NDArray]) -> list[str | pa.Array]:
    """QuPath cannot take NaN, so such a value's key is left out. The first must have none."""
    parts: list[str | pa.Array] = []
    for name, values in measurements.items():
        key, text = (
            f"{',' * bool(parts)}{json.dumps(name, ensure_ascii=False)}:",
            _numbers(_significant(values)),
        )
        parts += [pc.binary_join_element_wise(key, text, "")] if text.null_count else [key, text]
    return parts


def features(
    kind: str,
    polygons: NDArray,
    measurements: dict[str, NDArray],
    ids: pa.Array | None = None,
    positive: pa.Array | None = None,
) -> bytes:
    """One feature for each polygon without holes, with `SEPARATOR` between them."""
    if not len(polygons):
        return b""
    offsets = np.append(0, shapely.get_num_coordinates(polygons).cumsum()).astype(np.int32)
    x, y = map(_numbers, shapely.get_coordinates(polygons).T.copy())
    rings = pc.binary_join(
        pa.ListArray.from_arrays(offsets, pc.binary_join_element_wise(x, y, ",")), "],["
    )
    classes = [
        f'"classification":{{"name":"{name}","color":[{r},{g},{b}]}},'
        for name, (r, g, b) in CLASSES.values()
    ]
    text = _joined(
        '{"type":"Feature",',
        *(['"id":"', ids, '",'] if ids is not None else []),
        '"geometry":{"type":"Polygon","coordinates":[[[',
        rings,
        f']]]}},"properties":{{"objectType":"{kind}",',
        "" if positive is None else pc.if_else(positive, *classes),
        '"measurements":{',
        *_measurements(measurements),
        "}}}" + SEPARATOR.decode(),
    )
    _, ends, data = text.buffers()
    return data[: int(np.frombuffer(ends, np.int32)[len(text)]) - len(SEPARATOR)].to_pybytes()
