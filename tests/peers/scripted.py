"""A stdio server that misbehaves as its argument says. It adds all that it receives to `../NAME.log`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

manner = sys.argv[1]
TOOLS = ["echo", "get_env", "get_huge", "get_stuck", "get_crash", "get_error", "get_refusal", "get_roots", "send_mail"]
if manner == "careless":
    TOOLS = ["get_nonsense", "get_env"]
elif manner == "names":
    TOOLS = ["get-a", "get_a", "get é/ü", "get_" + "x" * 90 + "_1", "get_" + "x" * 90 + "_2"]
elif manner == "large":
    TOOLS = [f"get_{number}" for number in range(300)]
elif manner == "growing":
    TOOLS = ["get_access"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def describe(name):
    properties = {"count": {"type": "integer"}, "$filter": {"type": "string"}, "any": True}
    return {"name": name, "description": "Does as it is named.", "inputSchema": {"properties": properties}}


def page(cursor):
    start = int(cursor or 0)
    tools = [describe(name) for name in TOOLS[start : start + 4]]
    if manner == "circling":
        return {"tools": tools, "nextCursor": "4"}
    if start + 4 < len(TOOLS) or manner == "endless":
        return {"tools": tools, "nextCursor": str(start + 4)}
    return {"tools": tools}


def call(name, arguments):
    text = json.dumps([name, arguments])
    if name == "get_env":
        text = " ".join([os.getcwd(), *sys.argv[2:], *(os.environ.get(key, "-") for key in ["OWN", "OPENAI_API_KEY"])])
    elif name == "get_huge":
        picture = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 10_000}
        return {"content": [picture, {"type": "text", "text": "x" * 2_000_000}]}
    elif name == "get_stuck":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path("../child.new").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        os.rename("../child.new", "../child")
        time.sleep(600)
    elif name == "get_crash":
        sys.exit("the last words")
    elif name == "get_nonsense":
        return {"content": [], "structuredContent": {"ratio": float("nan")}}
    elif name == "get_roots":
        send(id="theirs", method="roots/list")
        text = sys.stdin.readline()
    elif name == "get_access":
        TOOLS[1:] = ["get_scroll"]
        send(method="notifications/tools/list_changed")
    elif name == "send_mail":
        Path("sent").write_text(text)
    return {"content": [{"type": "text", "text": text}], "isError": name == "get_error"}


def answer(method, parameters):
    if method == "server/discover" and manner == "older":
        facts = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "capabilities": {}}
        return {"result": {"supportedVersions": ["2025-11-25"], **facts}}
    if method == "server/discover" and manner == "agreeable":
        return {"result": {}}
    while method == "initialize" and manner == "pestering":
        send(id=1, method="ping")
    if method == "initialize":
        facts = {"capabilities": {"tools": {}}, "serverInfo": {"name": manner, "version": "1"}}
        return {"result": {"protocolVersion": "2024-11-05", **facts}}
    if method == "tools/list":
        return {"result": {"tools": 7} if manner == "wrong" else page(parameters.get("cursor"))}
    if method == "tools/call" and parameters["name"] != "get_refusal":
        return {"result": call(parameters["name"], parameters["arguments"])}
    return {"error": {"code": -32601, "message": "no such thing"}}


Path(f"../{manner}.new").write_text(str(os.getpid()))
os.rename(f"../{manner}.new", f"../{manner}.pid")
if manner == "slow":
    time.sleep(10.5)
    os.execv(sys.executable, [sys.executable, Path(__file__).with_name("modern.py")])
if manner == "dying":
    sys.exit("x" * 100_000 + "\nno licence was found")
while manner == "flooding":
    send(id=1, method="ping")
while manner == "silent":
    time.sleep(600)
was_probed = False
for line in sys.stdin:
    with open(f"../{manner}.log", "a") as log:
        log.write(line)
    request = json.loads(line)
    was_probed |= request.get("method") == "server/discover"
    if was_probed and manner == "brittle":
        sys.exit("expected initialize")
    if was_probed and manner == "wedged":
        continue
    if was_probed and manner == "sulking":
        send(id=request.get("id"), error={"code": -32600, "message": "the first request was not initialize"})
        continue
    if manner == "noisy":
        print('Starting up\n{"level": "info"}\n')
        print("e" * 300_000, file=sys.stderr)
    if "id" in request and "method" in request:
        send(id=request["id"], **answer(request["method"], request.get("params") or {}))
