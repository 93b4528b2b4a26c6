"""A server on the official Python package with instructions, prompts, resources, and lists that change.

Its argument is `stdio`, or for HTTP on a loopback port that it prints: `http`, `handshake` to refuse the protocol's
newer era, or `no-handshake` to refuse the older.
"""

import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.prompts.base import AssistantMessage, UserMessage
from pydantic import Field
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

mode = sys.argv[1]
server = MCPServer(
    "library", instructions="Look a book up before you lend it.\n```\n" + "x" * 5000, log_level="CRITICAL"
)


@server.tool()
def get_quote() -> str:
    """Quote a book."""
    return 'She said "go".\nHe went.'


@server.tool()
def get_stock(branch: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Branch"})]) -> str:
    """Count the books of a branch."""
    return f"{branch} has 7"


@server.tool()
async def get_stuck() -> None:
    """Never answer."""
    await anyio.sleep_forever()


@server.tool()
async def get_access(context: Context) -> str:
    """Open the archive, which has a tool, a prompt and a resource."""
    server.tool(name="get_scroll")(lambda: "an old scroll")
    server.prompt(name="translate")(lambda: "Translate the scroll.")
    server.resource("books://archive", name="archive")(lambda: "dust")
    if mode == "handshake":
        await context.session.send_tool_list_changed()
    await context.notify_prompts_changed()
    await context.notify_resources_changed()
    await context.notify_tools_changed()
    return "open"


@server.prompt()
def review(title: str, focus: str = "anything") -> str:
    """Review a book."""
    return f"Say what you think of {title}, above all of {focus}."


@server.prompt()
def quiz() -> list[UserMessage | AssistantMessage]:
    """Start a quiz."""
    return [UserMessage("Ask me something."), AssistantMessage("Who wrote Emma?"), UserMessage("Give me a hint.")]


@server.resource("books://rules.md")
def rules() -> str:
    return "Return books within a month."


@server.resource("books://catalogue")
def catalogue() -> str:
    return "a book\n" * 100_000


@server.resource("books://shelf/{number}")
def shelf(number: str) -> str:
    return f"Shelf {number} holds atlases."


def one_era(app):
    async def check(scope, receive, send):
        headers = Headers(scope=scope) if scope["type"] == "http" else None
        refused = "handshake" if headers and "mcp-method" in headers else "no-handshake"
        await (PlainTextResponse("no", 400) if headers and mode == refused else app)(scope, receive, send)

    return check


if mode == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(one_era(server.streamable_http_app()), log_level="critical")).run([listener])
