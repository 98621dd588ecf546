"""GeoJSON features for QuPath, formatted a whole table at a time."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

OPENING, SEPARATOR, CLOSING = b'{"type":"FeatureCollection","features":[\n', b",\n", b"\n]}\n"
_DECIMALS = [f".{n:02d}".rstrip(".0") + after for after in ("", ",", "],[") for n in range(100)]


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


def classifications(names: list[str], colours: list[tuple[int, int, int]]) -> pa.Array:
    """What `features` takes for each class. An empty name is no class."""
    stated = (
        json.dumps({"name": name, "color": colour}, ensure_ascii=False, separators=(",", ":"))
        for name, colour in zip(names, colours, strict=True)
    )
    return pa.array(
        f'"classification":{text},' if name else ""
        for name, text in zip(names, stated, strict=True)
    )


def _rings(polygons: NDArray) -> pa.Array:
    """As `x,y],[x,y`, to hundredths. Each word is looked up, which is far faster than printing."""
    ends = 2 * shapely.get_num_coordinates(polygons).cumsum()
    hundredths = np.rint(100 * shapely.get_coordinates(polygons).ravel()).astype(np.int32)
    whole, rest = np.divmod(hundredths, 100)
    rest[::2] += 100
    rest[1::2] += 200
    rest[ends - 1] -= 200
    wholes = pa.array(np.arange(low := whole.min(), whole.max() + 1)).cast(pa.string())
    places = np.column_stack([whole - low + len(_DECIMALS), rest]).ravel()
    _, offsets, text = pa.concat_arrays([pa.array(_DECIMALS), wholes]).take(places).buffers()
    own = np.frombuffer(offsets, np.int32)[np.append(0, 2 * ends)]
    return pa.StringArray.from_buffers(len(polygons), pa.py_buffer(own), text)


def _polygons(key: str, polygons: NDArray) -> list[str | pa.Array]:
    return [f'"{key}":{{"type":"Polygon","coordinates":[[[', _rings(polygons), "]]]},"]


def features(
    kind: str,
    polygons: NDArray,
    measurements: dict[str, NDArray],
    ids: pa.Array | None = None,
    classes: pa.Array | None = None,
    nuclei: NDArray | None = None,
) -> bytes:
    """A feature for each polygon, with `SEPARATOR` between. None has a hole, or lies below 0."""
    if not len(polygons):
        return b""
    text = _joined(
        '{"type":"Feature",',
        *(['"id":"', ids, '",'] if ids is not None else []),
        *_polygons("geometry", polygons),
        *([] if nuclei is None else _polygons("nucleusGeometry", nuclei)),
        f'"properties":{{"objectType":"{kind}",',
        "" if classes is None else classes,
        '"measurements":{',
        *_measurements(measurements),
        "}}}" + SEPARATOR.decode(),
    )
    _, ends, data = text.buffers()
    return data[: int(np.frombuffer(ends, np.int32)[len(text)]) - len(SEPARATOR)].to_pybytes()
