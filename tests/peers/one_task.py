"""An Ollama on loopback whose model writes the file that a request ends with. It prints its port."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, answer):
        body = json.dumps(answer).encode() + b"\n"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.reply({"models": [{"name": "scripted"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            self.reply({"capabilities": ["completion", "tools"]})
            return
        last = request["messages"][-1]
        message = {"content": "Done."}
        if last["role"] == "user":
            arguments = {"command": f"touch {last['content'].split()[-1]}"}
            message = {"content": "", "tool_calls": [{"function": {"name": "run_command", "arguments": arguments}}]}
        self.reply({"message": message, "done": True, "done_reason": "stop"})


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
