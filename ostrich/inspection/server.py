"""Serves a folder of results to a browser on this machine. It only reads."""

import asyncio
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import tornado.web
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from xstatic.pkg.leaflet import BASE_DIR as LEAFLET

from ostrich.errors import OstrichError, explained
from ostrich.inspection.answers import Answers
from ostrich.inspection.stored import Stored
from ostrich.results import files
from ostrich.workflow.freshness import read_json

_STATIC, _HOSTS = Path(__file__).with_name("static"), ("127.0.0.1", "localhost", "[::1]")
_ASSETS = {path.name: path for path in _STATIC.iterdir()} | {
    name: Path(LEAFLET, name) for name in ("leaflet.js", "leaflet.css")
}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".csv": "text/csv"}
_OF_COHORT = files.INDEX, files.COHORT, files.REGIONS, files.COMPOSITION, files.PATIENTS
_QUESTIONS = "|".join(name for name in vars(Answers) if name[0] != "_")
_REMEDY = "Start the viewer again with --slides and the folder that holds it now."


class Study:
    """The files and slides that may be served."""

    def __init__(self, results: Path, slides: Path | None) -> None:
        self.results, self._slides = results.resolve(), slides
        self._open, self._opening = lru_cache(2)(self._opened), threading.Lock()
        self._listed = lru_cache(1)(self._folders)

    def _folders(self, _changed: int) -> set[str]:
        slides = read_json(self.results / files.SLIDES)["slides"]
        return {one["folder"] for one in slides if one["status"] != "failed"}

    def file(self, name: str) -> Path:
        """Raises a LookupError, or a FileNotFoundError, unless it is one of those pages."""
        folder, _, last = name.rpartition("/")
        folders = self._listed((self.results / files.SLIDES).stat().st_mtime_ns)
        path = (self.results / name).resolve(strict=True)
        is_ours = name in _OF_COHORT or (folder in folders and last == files.REPORT)
        if not (is_ours and path.is_relative_to(self.results)):
            raise LookupError(name)
        return path

    def answers(self, folder: str) -> Answers:
        place = self.file(f"{folder}/{files.REPORT}").parent
        with self._opening:
            return self._open(place, (place / files.TABLE).stat().st_mtime_ns)

    def _opened(self, folder: Path, _changed: int) -> Answers:
        return Answers(Stored(folder, self._slides, _REMEDY))


class _Handler(tornado.web.RequestHandler):
    def prepare(self) -> None:
        """Another site's page could otherwise reach this port under its own name."""
        token = self.request.path.split("/")[1:2]
        is_known = secrets.compare_digest("".join(token).encode(), self.settings["token"].encode())
        if self.request.host_name not in _HOSTS or not is_known:
            self.say(403, "Open the address that `ostrich view` printed.")

    def set_default_headers(self) -> None:
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "private, no-cache")

    def decode_argument(self, value: bytes, name: str | None = None) -> str:
        return value.decode("utf-8", "surrogateescape")

    def say(self, status: int, words: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(words.encode("utf-8", "backslashreplace"))

    def get(self, *_: str) -> Any:
        self.say(404, "There is no such page.")


class _Page(_Handler):
    def get(self, *groups: str) -> None:
        name = groups[0] or files.INDEX
        asset = _ASSETS.get(name.removeprefix(".viewer/")) if name.startswith(".viewer/") else None
        try:
            path = asset or self.settings["study"].file(name)
        except LookupError, OSError, ValueError:
            return super().get()
        self.set_header("Content-Type", f"{_TYPES[path.suffix]}; charset=utf-8")
        self.write(path.read_bytes())
        if not asset and path.suffix == ".html":
            self.write(b"<script>%b</script>" % _ASSETS["links.js"].read_bytes())
        return None


class _Answer(_Handler):
    _is_wanted = True

    def on_connection_close(self) -> None:
        self._is_wanted = False

    async def get(self, *groups: str) -> None:
        [question] = groups
        query = {key: self.get_query_argument(key, strip=False) for key in self.request.arguments}

        def answer() -> Any:
            if not self._is_wanted:  # the view has moved on
                return b""
            return getattr(self.settings["study"].answers(query["slide"]), question)(query)

        pool = self.settings["tiles" if question == "tile" else "others"]
        try:
            found = await asyncio.get_running_loop().run_in_executor(pool, answer)
        except LookupError, FileNotFoundError:
            return self.say(404, "These results have no such slide or column.")
        except ValueError, ArithmeticError:
            return self.say(400, "The address is wrong.")
        except (OstrichError, OSError) as error:
            return self.say(409, explained(error))
        if isinstance(found, bytes):
            self.set_header("Content-Type", "image/jpeg")
        return self.write(found) if found != b"" else self.set_status(204)


async def serve(study: Study, port: int, threads: int, started: Callable[[str], None]) -> None:
    """Until it is cancelled. `started` gets the address. With port 0, any free one is taken."""
    token, sockets = secrets.token_urlsafe(18), bind_sockets(port, _HOSTS[0])
    application = tornado.web.Application(
        [(rf"/[^/]*/\.viewer/({_QUESTIONS})", _Answer), (r"/[^/]*/(.*)", _Page)],
        default_handler_class=_Handler,
        log_function=lambda _: None,  # addresses hold the token
        study=study,
        token=token,
        tiles=ThreadPoolExecutor(threads),
        others=ThreadPoolExecutor(2),
    )
    HTTPServer(application, max_body_size=0).add_sockets(sockets)
    started(f"http://{_HOSTS[0]}:{sockets[0].getsockname()[1]}/{token}/")
    await asyncio.Event().wait()
