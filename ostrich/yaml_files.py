"""Reads the YAML files that users write: settings and recipes."""

from pathlib import Path
from typing import Any

import yaml

from ostrich.errors import SettingsError

MAX_BYTES, MAX_DEPTH = 100_000, 10


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise SettingsError(f"{path}: {error}. Check the path and its permissions.") from error


def parse_yaml(text: bytes, path: Path | str) -> dict[str, Any]:
    """A mapping in which every value is text, so that 007 stays a name."""
    if len(text) > MAX_BYTES:
        raise SettingsError(f"{path}: it is over {MAX_BYTES // 1000} kB. Keep only settings in it.")
    try:
        _refuse_depth(path, text)
        root = yaml.compose(text, yaml.BaseLoader)
        stated = yaml.load(text, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise SettingsError(
            f"{path}: {error}\nSave it as UTF-8, indent with spaces, and put Windows paths in "
            "single quotes."
        ) from error
    if not isinstance(stated, dict):
        raise SettingsError(f"{path}: it holds no settings. Write one `key: value` on each line.")
    if root and _repeats(root):
        raise SettingsError(f"{path}: a key stands twice. Keep only one of them.")
    return stated


def _repeats(node: yaml.Node) -> bool:
    """Whether a mapping, or one inside it, has a key twice."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return len({key.value for key, _ in pairs}) < len(pairs) or any(_repeats(v) for _, v in pairs)


def _refuse_depth(path: Path | str, text: bytes) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
            event, yaml.CollectionEndEvent
        )
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise SettingsError(
                f"{path}: it has aliases, or nests over {MAX_DEPTH} deep. "
                "Write the values out plainly."
            )
