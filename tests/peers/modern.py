"""A server on the official Python package: on stdio, or with `http` on a loopback port that it prints."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("modern", log_level="CRITICAL")


class Item(BaseModel):
    price: int
    count: int | None = None


@server.tool()
def get_total(items: list[Item], discount: int = 0) -> int:
    """Add up an order."""
    return sum(item.price * (item.count or 1) for item in items) - discount


def guarded(app):
    async def check(scope, receive, send):
        if scope["type"] != "http" or (b"authorization", b"Bearer letmein-1234") in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401, "headers": [(b"www-authenticate", b"Bearer")]})
        await send({"type": "http.response.body"})

    return check


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded(server.streamable_http_app()), log_level="critical")).run([listener])
else:
    server.run()
