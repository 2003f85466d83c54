"""A relay that forwards OTLP traces unread, on Spanwarden's libraries and with its process settings."""

import asyncio
import sys
from pathlib import Path

import uvloop
import yaml

from spanwarden.otlp.signals import TRACES
from spanwarden.server import process

_LARGE = 64 << 20


async def relay_grpc(port, upstream):
    import grpc

    channel = grpc.aio.insecure_channel(f"127.0.0.1:{upstream}")
    forward = channel.unary_unary(f"/{TRACES.grpc_service}/Export")

    async def export(data, _context):
        return await forward(data)

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(TRACES.grpc_service, methods)],
        options=[("grpc.max_receive_message_length", _LARGE)],
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    process.settle()
    await server.wait_for_termination()


async def relay_http(port, upstream):
    import aiohttp
    from aiohttp import web
    from yarl import URL

    url = URL(f"http://127.0.0.1:{upstream}{TRACES.http_path}")
    session = aiohttp.ClientSession(
        cookie_jar=aiohttp.DummyCookieJar(), timeout=aiohttp.ClientTimeout(total=None), raise_for_status=True
    )

    async def export(request):
        async with session.post(url, data=await request.content.read()) as response:
            return web.Response(body=await response.read())

    server = await asyncio.get_running_loop().create_server(
        web.Server(export, access_log=None), "127.0.0.1", port
    )
    process.settle()
    await server.serve_forever()


if __name__ == "__main__":
    process.prepare()
    config = yaml.safe_load(Path(sys.argv[-1]).read_text())
    relay = relay_grpc if config["protocol"] == "grpc" else relay_http
    uvloop.run(relay(config["port"], config["upstream"]))
