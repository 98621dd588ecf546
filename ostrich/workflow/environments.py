"""The conda environments of `--sdm conda`, which must hold this very Ostrich."""

import json
import re
from importlib import metadata
from pathlib import Path

from ostrich.atomic import write_text
from ostrich.errors import SettingsError
from ostrich.locations import IS_CHECKOUT, WORKFLOW

_OSTRICH = re.compile(r"--editable \.\.(\[\w+\])?")


def _requirement(extras: str) -> str:
    if IS_CHECKOUT:
        return f"--editable {WORKFLOW.as_uri()}#egg=ostrich-wsi{extras}"
    origin = json.loads(metadata.distribution("ostrich-wsi").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise SettingsError(
            "--sdm conda needs to know where this Ostrich came from. "
            "Install it by a path or a URL, or run it from a checkout."
        )
    if vcs := origin.get("vcs_info"):
        return f"ostrich-wsi{extras} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"ostrich-wsi{extras} @ {origin['url']}"


def write_environment(path: Path, name: str, extras: list[str]) -> None:
    """A copy of `envs/NAME.yaml` with no relative path, since Snakemake moves it to install it."""

    def located(found: re.Match[str]) -> str:
        listed = ",".join([*re.findall(r"\w+", found[1] or ""), *extras])
        return json.dumps(_requirement(f"[{listed}]" if listed else ""))

    text = _OSTRICH.sub(located, (WORKFLOW / f"envs/{name}.yaml").read_text("utf-8"))
    pins = (WORKFLOW / "envs/requirements.txt").as_uri()
    write_text(path, text.replace("--constraint requirements.txt", f"--constraint {pins}"))
