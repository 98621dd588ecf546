"""The names of measurements, in the table and in QuPath."""

import re
from collections.abc import Sequence

SHAPES = {  # statistics of these leave out nuclei that are cut
    "area_um2": "Area µm^2",
    "perimeter_um": "Length µm",
    "circularity": "Circularity",
    "solidity": "Solidity",
    "max_diameter_um": "Max diameter µm",
    "min_diameter_um": "Min diameter µm",
    "eccentricity": "Eccentricity",
    "orientation_deg": "Orientation °",
    "irregularity": "Irregularity",
}
CLASS_COLUMNS = ("cell_type", "positive", "grade")
PROBABILITY = "Cell type probability"
_OTHERS = {"cell_area_um2": "Cell: Area µm^2", "cell_type_probability": PROBABILITY}
_STATISTICS = {"mean": "Mean", "median": "Median", "min": "Min", "max": "Max", "std": "Std.Dev."}
_STAINS = {"hematoxylin": "Hematoxylin", "eosin": "Eosin", "dab": "DAB"}
_NO_NUMBERS = ("uuid", "geometry", "regions", "region_classes", *CLASS_COLUMNS)
_NO_MEASUREMENTS = ("label", "x_px", "y_px", "on_edge")
_FEW_CHANNELS = 8
_TITLES = {
    "uuid": "ID",
    "x_px": "x px",
    "y_px": "y px",
    "perimeter_um": "Perimeter µm",
    "on_edge": "Cut by an edge",
}
_PATTERNS = {
    r"nearest_(.+)_um": r"Nearest \1 µm",
    r"neighbours_(\d+)um": r"Neighbours within \1 µm",
    r"(.+)_within_50um": r"Count of \1 within 50 µm",
    r"distance_to_(.+)_um": r"Distance to \1 µm",
}


def intensity_column(name: str, statistic: str, *, is_stain: bool) -> str:
    """The usual stains are in lower case. Channels and other stains keep their names."""
    return f"{name.lower() if is_stain and name.lower() in _STAINS else name}_{statistic}"


def neighbour_columns(cell_type: str) -> tuple[str, str]:
    return f"nearest_{cell_type}_um", f"{cell_type}_within_50um"


def distance_column(region_class: str) -> str:
    return f"distance_to_{region_class}_um"


def number_names(columns: Sequence[str]) -> list[str]:
    """Those that a rule may compare."""
    return [name for name in columns if name not in _NO_NUMBERS]


def measurement_names(columns: Sequence[str]) -> list[str]:
    return [name for name in number_names(columns) if name not in _NO_MEASUREMENTS]


def mean_columns(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The stain or channel of each mean intensity, and the part of the cell that it is taken in."""
    names = [one.removesuffix("_std") for one in columns if one.endswith("_std")]
    parts = {"nucleus": "", "cytoplasm": "_cytoplasm", "membrane": "_membrane", "cell": "_cell"}
    every = {
        f"{one}{own}_mean": (one, part) for part, own in reversed(parts.items()) for one in names
    }
    return {name: every[name] for name in columns if name in every}


def qupath_name(column: str) -> str:
    pattern = rf"(.+?)(?:_(cytoplasm|membrane|cell)(?=_mean))?_({'|'.join(_STATISTICS)})"
    if found := re.fullmatch(pattern, column):
        name, part, statistic = found.groups("")
        words = _STAINS.get(name, name), part.capitalize(), _STATISTICS[statistic]
        return ": ".join(filter(None, words))
    return (SHAPES | _OTHERS).get(column, column)


def title(column: str) -> str:
    """In words, for pages."""
    if column in _TITLES:
        return _TITLES[column]
    for pattern, words in _PATTERNS.items():
        if re.fullmatch(pattern, column):
            return re.sub(pattern, words, column)
    name = qupath_name(column).replace("^2", "²")
    return name.replace("_", " ").capitalize() if name == column else name


def exported(columns: Sequence[str]) -> dict[str, str]:
    """The columns that go with nuclei into GeoJSON, by their names there. More would be heavy."""
    means = [name for name, (_, part) in mean_columns(columns).items() if part == "nucleus"]
    wanted = {*SHAPES, *means, "cell_type_probability"}
    return {name: qupath_name(name) for name in columns if name in wanted}


def exported_with_cells(columns: Sequence[str]) -> dict[str, str]:
    """Of many channels, only the mean over the whole cell."""
    means = mean_columns(columns)
    is_few = len({name for name, _ in means.values()}) <= _FEW_CHANNELS
    wanted = {*_OTHERS, *(name for name, (_, part) in means.items() if is_few or part == "cell")}
    shapes = {name: f"Nucleus: {SHAPES[name]}" for name in ("area_um2", "circularity")}
    return shapes | {name: qupath_name(name) for name in columns if name in wanted}


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    """A column of numbers by either of its names, in any letter case."""

    def key(name: str) -> str:
        return " ".join(name.casefold().split())

    names = number_names(columns)
    alike = (name for name in names if key(wanted) in (key(name), key(qupath_name(name))))
    return wanted if wanted in names else next(alike, None)
