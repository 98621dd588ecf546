"""Reads and checks settings, from config.yaml, the command line or a sheet."""

import difflib
import json
import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import fastjsonschema
import yaml

from ostrich.cell_types.names import type_names
from ostrich.cell_types.rules import RuleError, parse_rule
from ostrich.errors import SettingsError
from ostrich.locations import WORKFLOW
from ostrich.yaml_files import parse_yaml, read_yaml

PER_SLIDE = (
    *("model", "mpp", "regions", "stain", "channel", "artefacts"),
    *("positive", "types", "cell_um"),
)
NO_TYPES = "none"


@cache
def _schema() -> dict[str, Any]:
    return yaml.safe_load((WORKFLOW / "workflow/schemas/config.schema.yaml").read_bytes())


@cache
def _validator(key: str) -> Callable[[Any], Any]:
    """It raises a ValueError. The jsonschema package can take a second to import."""
    return fastjsonschema.compile(_schema()["properties"][key])


def read_settings(path: Path) -> dict[str, Any]:
    return checked(read_yaml(path), str(path))


def checked(stated: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """Settings in their one proper form. Unset ones are None."""
    known = _schema()["properties"]
    settings: dict[str, Any] = {}
    for written, value in stated.items():
        key = str(written).strip().lower()
        if key not in known:
            hint = "".join(
                f"Did you mean `{near}`? " for near in difflib.get_close_matches(key, known, 1)
            )
            raise SettingsError(
                f"{origin}: unknown setting `{written}`. {hint}The settings are {', '.join(known)}."
            )
        if value is None or _word(value) in ("", "null", "~", *["none"] * (key != "types")):
            settings[key] = None
            continue
        try:
            settings[key] = _COERCIONS.get(key, _text)(value)
            _validator(key)(settings[key])
        except (RuleError, ValueError, TypeError, RecursionError) as error:
            cause = f": {error}" if isinstance(error, RuleError) else ""
            raise SettingsError(
                f"{origin}: `{key}` cannot be {repr(value)[:300]}{cause}. "
                f"Set it to {known[key]['description']}."
            ) from error
    return settings


def _text(value: Any) -> Any:
    return value if isinstance(value, dict | list) else str(value).strip()


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _number(value: Any) -> float:
    number = float(str(value).replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(value)
    return number


def _outputs(value: Any) -> list[str]:
    return sorted(
        {_word(one) for one in (value if isinstance(value, list) else re.findall(r"\w+", value))}
    )


def _stain(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = json.loads(value)
    if not isinstance(value, dict):
        return re.sub(r"[-& ]", "", _word(value))
    stain = {
        key: [_number(n) for n in (one.split() if isinstance(one, str) else one)]
        if key.startswith(("Values", "Background"))
        else one
        for key, one in value.items()
    }
    first, second = stain.get("Values 1", [0]), stain.get("Values 2", [0])
    alike = abs(sum(a * b for a, b in zip(first, second, strict=True)))
    if (
        alike >= 0.999 * math.hypot(*first) * math.hypot(*second)
        or min(stain.get("Background", [1])) <= 0
    ):
        raise ValueError("these stains cannot be told apart")
    if _word(stain.get("Stain 1")) == _word(stain.get("Stain 2")):
        raise ValueError("two stains have one name")
    return stain


def _rule(value: Any, *, graded: bool = False) -> str:
    if isinstance(value, dict) and len(value) == 1:  # YAML takes `DAB: Mean > 0.2` for a mapping
        [(name, rest)] = value.items()
        return _rule(f"{name}: {rest}", graded=graded)
    if not isinstance(value, str):
        raise RuleError("it is no rule")
    return str(parse_rule(value, graded=graded))


def _positive(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"measurement", "threshold"}:
        value = [value["measurement"], value["threshold"]]
    if isinstance(value, list):
        name, threshold = value
        value = f"`{str(name).strip()}` > {threshold}"
    return _rule(value, graded=True)


def _types(value: Any) -> str | list[list[str]]:
    if isinstance(value, str) and not re.search("[<>≥≤]|[=!]=", value):
        return NO_TYPES if _word(value) == NO_TYPES else value.strip()
    if isinstance(value, str):
        braced = value if value.lstrip().startswith("{") or "\n" in value else f"{{{value}}}"
        value = parse_yaml(braced.encode(), "`types`")
    mappings = value if isinstance(value, list) else [value]
    stated = [(str(name), rule) for one in mappings for name, rule in dict(one).items()]
    names = type_names([name for name, _ in stated])
    pairs = []
    for name, (_, rule) in zip(names, stated, strict=True):
        try:
            pairs.append([name, _rule(rule)])
        except RuleError as error:
            raise RuleError(f"in the rule of {name!r}, {error}") from error
    return pairs


_COERCIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("mpp", "cell_um"), _number),
    **dict.fromkeys(("artefacts", "device", "upgrade"), _word),
    "outputs": _outputs,
    "stain": _stain,
    "positive": _positive,
    "types": _types,
}
