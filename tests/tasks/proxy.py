"""Stands between an agent and the model's server, to give every agent the same settings and to count what it uses."""

import json
import socketserver
import threading
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler


@dataclass
class Exchange:
    """One request for a reply. The server counts tokens only for a reply that runs to its end."""

    request: dict
    reply: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0

    def read(self, line):
        """Takes in one line of Ollama's stream, or of a Chat Completions stream."""
        try:
            record = json.loads(line.removeprefix(b"data:"))
        except ValueError:
            return
        if not isinstance(record, dict):
            return
        choice = (record.get("choices") or [{}])[0]
        message = record.get("message") or choice.get("delta") or choice.get("message") or {}
        self.reply += message.get("content") or ""
        if calls := message.get("tool_calls"):
            self.reply += f"\n[calls {json.dumps(calls)}]"
        usage = record.get("usage") or {}
        self.input_tokens += record.get("prompt_eval_count") or usage.get("prompt_tokens") or 0
        self.output_tokens += record.get("eval_count") or usage.get("completion_tokens") or 0


class Proxy(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path, options):
        super().__init__(str(path), Handler)
        self.options = options
        self.exchanges = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def level(self, route, request):
        """Chat Completions has no field for the window, so the server's own setting holds there."""
        if route == "/api/chat":
            levelled = {"num_ctx": self.options.window, "temperature": self.options.temperature}
            request["options"] = request.get("options", {}) | levelled
        else:
            request["temperature"] = self.options.temperature
            if request.get("stream"):
                request["stream_options"] = {"include_usage": True}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.relay(None, Exchange({}))

    def do_POST(self):
        exchange = Exchange(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path in ("/api/chat", "/v1/chat/completions"):
            self.server.level(self.path, exchange.request)
            self.server.exchanges.append(exchange)
        self.relay(json.dumps(exchange.request).encode(), exchange)

    def relay(self, body, exchange):
        began = time.monotonic()
        request = urllib.request.Request(self.server.options.host + self.path, body)
        request.add_header("Content-Type", "application/json")
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            try:
                self.send_response(response.status)
                self.send_header("Content-Type", response.headers.get("Content-Type", "application/json"))
                self.end_headers()
                for line in response:
                    exchange.read(line)
                    exchange.seconds = time.monotonic() - began
                    self.wfile.write(line)
            except ConnectionError:
                # The agent has cut the reply off. Closing the response stops the model.
                pass

    def log_message(self, *_):
        pass
