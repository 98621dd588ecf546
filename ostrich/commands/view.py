"""`ostrich view`: the cohort's page, and a zoomable view of each slide."""

import asyncio
import errno
from argparse import Namespace
from contextlib import suppress
from urllib.parse import quote

from ostrich.errors import OstrichError, SettingsError
from ostrich.inspection.server import Study, serve
from ostrich.models.devices import usable_cores
from ostrich.results import files


def main(arguments: Namespace) -> None:
    given = arguments.results.resolve()
    above = given.parents if (given / files.SUMMARY).exists() else [given]
    results = next((one for one in above if (one / files.SLIDES).exists()), None)
    if not results:
        raise SettingsError(
            f"{arguments.results}: these are not the results of a finished run. "
            f"Give the folder that holds {files.INDEX} and {files.SLIDES}."
        )
    if arguments.slides and not arguments.slides.exists():
        raise SettingsError(f"{arguments.slides}: this does not exist. Check --slides.")
    slide = quote(given.relative_to(results).as_posix(), errors="surrogateescape")
    page = "" if given == results else f".viewer/viewer.html#slide={slide}"

    def started(address: str) -> None:
        print(f"Open {address}{page}\nStop the viewer with Ctrl-C.", flush=True)

    study, threads = Study(results, arguments.slides), min(usable_cores(), 4)
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(study, arguments.port, threads, started))
    except (OSError, OverflowError) as error:
        is_taken = getattr(error, "errno", None) == errno.EADDRINUSE
        raise OstrichError(
            f"port {arguments.port} {'is in use' if is_taken else 'cannot be used'}. "
            "Give another with --port, or none."
        ) from error
