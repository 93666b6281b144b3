"""The console's process: two pages, their files, reports, and the WebSocket."""

import asyncio
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from socket import socket
from subprocess import DEVNULL, PIPE

import zmq
from aiohttp import web

from gazed.client.aio import AsyncClient
from gazed.config import Config, ConsoleSettings
from gazed.console.guard import guard
from gazed.console.topics import PATIENCE_S, Topics
from gazed.console.websocket import Browser
from gazed.runtime import system

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "operator.html", "/targets": "targets.html"}
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


class Reports:
    """Makes a finished recording's report when it is asked for."""

    def __init__(self, daemon: AsyncClient) -> None:
        self._daemon = daemon
        self._one_at_a_time = asyncio.Lock()

    async def serve(self, request: web.Request) -> web.Response:
        """The report, but only of a file that the daemon says it has recorded."""
        path = request.query.get("recording")
        if path not in (await self._daemon.request("activity"))["recordings"]:
            raise web.HTTPNotFound(
                text="That is no recent recording of this daemon. Use `gazed export --report`."
            )
        async with self._one_at_a_time:
            page = await _export(str(path))
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return web.Response(body=page, content_type="text/html", headers=headers)


async def _export(recording: str) -> bytes:
    """The report's page, made by another process so that targets and gaze are not held up."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        command = ["-P", "-m", "gazed", "export", "--report", str(report), "--", recording]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, stdout=DEVNULL, stderr=PIPE
        )
        _, said = await process.communicate()
        if process.returncode:
            raise web.HTTPInternalServerError(text=said.decode(errors="replace"))
        return report.read_bytes()


def application(settings: ConsoleSettings, daemon: AsyncClient, topics: Topics) -> web.Application:
    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / PAGES[request.path])

    async def websocket(request: web.Request) -> web.WebSocketResponse:
        return await Browser(daemon, topics).serve(request)

    app = web.Application(middlewares=[guard(settings)])
    app.add_routes([web.get(path, page) for path in PAGES])
    app.add_routes([web.get("/report", Reports(daemon).serve)])
    app.add_routes([web.get("/ws", websocket), web.static("/static", STATIC)])
    return app


async def _serve(
    listener: socket, settings: ConsoleSettings, control: str, keys: Path | None
) -> None:
    async with AsyncClient(control, topic=None, timeout_s=PATIENCE_S, keys=keys) as daemon:
        with daemon.open_subscriber(zmq.Socket) as line, closing(Topics(line)) as topics:
            runner = web.AppRunner(application(settings, daemon, topics), access_log=None)
            await runner.setup()
            await web.SockSite(runner, listener).start()
            await asyncio.Event().wait()


def serve(listener: socket, config: Config, control: str, keys: Path | None) -> None:
    """Serve until the process is ended."""
    assert config.console
    system.run(_serve(listener, config.console, control, keys))
