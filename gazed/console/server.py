"""The console's process: two pages, their files, and the WebSocket."""

from pathlib import Path
from socket import socket

import zmq.asyncio
from aiohttp import web

from gazed.client.aio import AsyncClient
from gazed.config import Config, ConsoleSettings
from gazed.console.guard import guard
from gazed.console.hub import PATIENCE_S, Hub
from gazed.console.reports import Reports
from gazed.console.websocket import Connection
from gazed.runtime import system

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "operator.html", "/targets": "targets.html"}


def application(settings: ConsoleSettings, daemon: AsyncClient, hub: Hub) -> web.Application:
    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / PAGES[request.path])

    async def websocket(request: web.Request) -> web.WebSocketResponse:
        return await Connection(daemon, hub).serve(request)

    app = web.Application(middlewares=[guard(settings)])
    app.add_routes([web.get(path, page) for path in PAGES])
    app.add_routes([web.get("/report", Reports(daemon).serve)])
    app.add_routes([web.get("/ws", websocket), web.static("/static", STATIC)])
    return app


async def _serve(
    listener: socket, settings: ConsoleSettings, control: str, keys: Path | None
) -> None:
    async with AsyncClient(control, topic=None, timeout_s=PATIENCE_S, keys=keys) as daemon:
        with daemon.open_subscriber(zmq.asyncio.Socket) as topics:
            hub = Hub(topics)
            runner = web.AppRunner(application(settings, daemon, hub), access_log=None)
            await runner.setup()
            await web.SockSite(runner, listener).start()
            await hub.run()


def serve(listener: socket, config: Config, control: str, keys: Path | None) -> None:
    """Serve until the process is ended."""
    assert config.console
    system.run(_serve(listener, config.console, control, keys))
