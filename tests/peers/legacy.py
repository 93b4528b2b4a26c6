"""A server on Python's `mcp` 1.9.3, which crashes on a request that it does not know.

Its argument is `stdio`, or `stateful` or `stateless` for HTTP on a loopback port that it prints.
"""

import socket
import sys
import warnings

import anyio
import uvicorn
from mcp.server.fastmcp import FastMCP

# A newer pydantic-settings finds fault with this release, to no effect.
warnings.simplefilter("ignore")
server = FastMCP("legacy", stateless_http=sys.argv[1] == "stateless", log_level="CRITICAL")


@server.tool()
def get_sum(first: int, second: int) -> int:
    """Add two numbers."""
    return first + second


@server.tool()
async def get_stuck() -> None:
    """Never answer."""
    await anyio.sleep_forever()


if sys.argv[1] == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
