"""A finished recording's report, made when it is asked for."""

import asyncio
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

from aiohttp import web

from gazed.client.aio import AsyncClient

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Reports:
    def __init__(self, daemon: AsyncClient) -> None:
        self._daemon = daemon
        self._one_at_a_time = asyncio.Lock()

    async def serve(self, request: web.Request) -> web.Response:
        """Only of files that the daemon says it has recorded."""
        path = request.query.get("recording")
        if path not in (await self._daemon.request("activity"))["recordings"]:
            raise web.HTTPNotFound(
                text="That is no recent recording of this daemon. Use `gazed export --report`."
            )
        async with self._one_at_a_time:
            page = await _export(str(path))
        headers = {"Content-Security-Policy": _POLICY}
        return web.Response(body=page, content_type="text/html", headers=headers)


async def _export(recording: str) -> bytes:
    """In a process of its own, so that targets and gaze are not held up."""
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
