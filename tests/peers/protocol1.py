"""A strict, scripted server of remote protocol 1 that behaves like zcoder.zsh.

Usage: protocol1.py SCRIPT.json LOG.jsonl. Prints its loopback port and serves until stdin ends.

The script holds `token` and, optionally:
  hello      fields merged over the handshake; null removes one, along with the feature it announces
  model      statuses for successive hello, ensure, model and turn replies; the last repeats
  sessions   saved sessions (id, title, entries), latest first; the first is selected
  drafts     true to list sessions without entries too, as older releases do
  documents  text by relative path
  turns      a list of steps for each turn: an event, or {"wait": "input" | "cancel" | "file"} (file takes `path`)

Each request is logged before its reply. `violation` names what a conforming client would not have sent. The reply is
still the one zcoder.zsh would give, so a violation can come with a 200.
"""

import itertools
import json
import os
import posixpath
import re
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

HELLO = {
    "protocol": 1,
    "server_name": "workshop",
    "workspace": "/srv/shop",
    "model": "peer-model",
    "profile": "coding",
    "command_policy": "ask",
    "model_status": "ready",
    "model_error": "",
    "harnesses": "codex",
    "git_status": "Git: main",
    **dict.fromkeys(("sessions", "goals", "input_queue", "documents", "document_context"), True),
}
# Request line, handler, and the handshake field that announces the route.
ROUTES = [
    (r"GET /v1/hello", "hello", None),
    (r"GET /v1/model", "model", "model_status"),
    (r"POST /v1/model/ensure", "ensure", "model_status"),
    (r"POST /v1/turn", "turn", None),
    (r"GET /v1/events\?after=(.*)", "events", None),
    (r"POST /v1/approval", "approval", None),
    (r"POST /v1/cancel", "cancel", None),
    (r"GET /v1/sessions\?after=(.*)", "sessions", "sessions"),
    (r"GET /v1/session\?id=([^&]*)&after=(.*)", "session", "sessions"),
    (r"POST /v1/session/new", "new", "sessions"),
    (r"POST /v1/session/select", "select", "sessions"),
    (r"POST /v1/input(?:/(status|drop|list))?", "input", "input_queue"),
    (r"POST /v1/document", "document", "documents"),
]
SESSION_ID = r"0*[1-9][0-9]*_0*[1-9][0-9]*"
NO_TOOL = dict.fromkeys(("name", "args", "result", "summary", "diff"), "")
NO_TURN = [{"event": "message", "role": "error", "content": "no turn is left"}, {"event": "complete", "exit_code": 1}]


class Refusal(Exception):
    """Carries an HTTP status, the error text, and whether the client is at fault."""


def expect(condition, status, text):
    """Refuses in a way that a correct client can meet."""
    if not condition:
        raise Refusal(status, text, False)


def demand(condition, status, text):
    """Refuses what a correct client never sends."""
    if not condition:
        raise Refusal(status, text, True)


def parse(text):
    with suppress(ValueError, RecursionError):
        value = json.loads(text.decode() if isinstance(text, bytes) else text)
        # Python's parser lets NaN and lone surrogates through; this rejects them.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        return value
    return None


def strings(body, *names):
    for name in names:
        demand(isinstance(body.get(name), str), 400, f"{name} must be a string")
    return [body[name] for name in names]


def cursor(text, status=400):
    demand(re.fullmatch(r"[0-9]{1,18}", text), status, "bad cursor")
    return int(text)


def item(items, after):
    return {"seq": after + 1, **items[after]} if after < len(items) else {"event": "none"}


def markdown(path):
    return path.lower().endswith((".md", ".markdown"))


@dataclass
class Session:
    id: str
    title: str = "New Job"
    entries: list = field(default_factory=list)
    inputs: dict = field(default_factory=dict)


@dataclass
class Turn:
    id: str = ""
    structured: bool = False
    held: bool = False
    open: bool = False
    delivered: int = 0
    approval: str | None = None
    skip_wait: bool = False
    events: list = field(default_factory=list)
    args: dict = field(default_factory=dict)


class Peer:
    """The server's state. A turn is a generator that requests advance, so no outcome depends on thread timing."""

    def __init__(self, script):
        self.script = script
        self.hello = {k: v for k, v in (HELLO | script.get("hello", {})).items() if v is not None}
        self.git = {k: v for k, v in self.hello.items() if k == "git_status"}
        self.statuses = list(script.get("model") or ["ready"])
        self.turns = iter(script.get("turns", []))
        self.ids = (f"{int(time.time())}_{n}" for n in itertools.count(1001))
        self.sessions = [
            Session(s["id"], s.get("title", "New Job"), list(s.get("entries", []))) for s in script.get("sessions", [])
        ] or [Session(next(self.ids))]
        self.selected = self.sessions[0]
        self.turn, self.player = Turn(), iter(())
        self.decisions, self.granted = {}, None
        self.ensured = self.seen_ready = False
        self.faults = []

    def note(self, condition, text):
        """Records a violation that zcoder.zsh would let pass."""
        if not condition:
            self.faults.append(text)

    def busy(self):
        return self.turn.open

    def policy(self):
        return "allow" if self.granted is self.selected else self.hello.get("command_policy", "ask")

    def find(self, session_id):
        session = next((s for s in self.sessions if s.id == session_id), None)
        expect(session, 404, "unknown session")
        return session

    def dispatch(self, method, target, body):
        self.note("%" not in target, "percent-encoding in the target")
        routes = [(m, name, needs) for form, name, needs in ROUTES if (m := re.fullmatch(form, f"{method} {target}"))]
        demand(routes, 404, "unknown route")
        match, name, needs = routes[0]
        demand(not needs or self.hello.get(needs), 404, f"{needs} was not announced")
        self.advance()
        busy = name in ("turn", "new", "select") and self.busy()
        try:
            if method == "POST":
                flat = body is not None and not any(isinstance(v, (list, dict)) for v in body.values())
                demand(flat, 400, "the body is not a flat JSON object")
            reply = getattr(self, f"on_{name}")(body, *match.groups())
        except Refusal as refusal:
            # The busy answer comes first on the wire, but must not hide a bad request from the log.
            if busy:
                self.note(not refusal.args[2], refusal.args[1])
            expect(not busy, 409, "busy")
            raise
        self.advance()
        return 202 if name == "turn" else 200, reply

    def advance(self):
        if self.turn.open and not self.turn.held:
            next(self.player, None)

    def record(self, role, content, thinking="", **metadata):
        session = self.selected
        if role == "user" and session.title == "New Job":
            session.title = re.sub(r"[\r\n]", " ", content)[:42]
        plain = {"id": f"event_{len(session.entries) + 1}", "open": "1", **NO_TOOL, "state": "", "streaming": 0}
        session.entries.append({"role": role, "content": content, "thinking": thinking, "metadata": plain | metadata})
        self.sessions.sort(key=lambda s: s is not session)

    def say(self, role, content):
        self.emit({"event": "message", "role": role, "content": content})

    def emit(self, event):
        turn, kind = self.turn, event.get("event")
        if kind == "message":
            event = {"role": "assistant", "content": "", "thinking": ""} | event
            self.record(event["role"], event["content"], event["thinking"])
        elif kind == "tool":
            event = {"tool_call_id": "", "name": "", "args": "{}", "result": "", "succeeded": 0, "diff": ""} | event
            args = turn.args.setdefault(event["tool_call_id"], event["args"])
            done = event.get("phase") == "complete"
            if done:
                data = {key: event[key] for key in ("name", "result", "diff")}
                state = "completed" if event["succeeded"] else "failed"
                self.record("tool", event["result"], id=event["tool_call_id"], open="0", args=args, state=state, **data)
            if not turn.structured:
                text = event["result"] if done else f"{event['name']} {args}"
                if event.get("phase") == "running":
                    return
                event = {"event": "message", "role": "tool", "content": text, "thinking": ""}
        elif kind == "complete":
            turn.open, turn.approval = False, None
        turn.events.append(event)

    def pending(self):
        return [m for m in self.selected.inputs.values() if m["state"] == "accepted" and m["turn"] == self.turn.id]

    def consume(self):
        # A steer overtakes follow-ups, but nothing overtakes a shell command.
        pending = self.pending()
        free = itertools.takewhile(lambda m: not m["text"].startswith("!"), pending)
        message = next((m for m in free if m["mode"] == "steer"), pending[0])
        message["state"] = "consumed"
        self.say("user", message["text"])

    def wait(self, condition):
        """Returns false if a cancel that continues with queued input ended the wait."""
        while not self.turn.skip_wait and not condition():
            yield
        skipped, self.turn.skip_wait = self.turn.skip_wait, False
        return not skipped

    def ask(self, step):
        command = step.get("kind", "command") == "command"
        if command and self.policy() in ("allow", "deny"):
            self.say("system", "decision: y" if self.policy() == "allow" else "decision: n")
            return
        key = self.turn.approval = next(self.ids)
        self.decisions[key], deadline = None, time.monotonic() + 300
        self.emit(step | {"id": key})
        settled = yield from self.wait(lambda: self.decisions[key] or time.monotonic() > deadline)
        self.turn.approval = None
        if settled:
            if self.decisions[key] == "a" and command and self.hello.get("profile", "coding") == "coding":
                self.granted = self.selected
            self.say("system", f"decision: {self.decisions[key] or 'n'}")

    def play(self, steps, resume):
        while resume and self.pending() and {"wait": "input"} not in steps:
            self.consume()
        for step in [*steps, {"event": "complete", "exit_code": 0}]:
            if step.get("wait") == "input":
                if (yield from self.wait(self.pending)):
                    self.consume()
            elif step.get("wait") == "cancel":
                yield from self.wait(lambda: False)
            elif step.get("wait") == "file":
                yield from self.wait(Path(step["path"]).exists)
            elif step.get("event") == "approval_required":
                yield from self.ask(step)
            elif step.get("event") == "complete":
                # A turn that succeeds misses nothing it accepted; one that fails leaves it saved.
                while step.get("exit_code") == 0 and self.pending():
                    self.consume()
                self.emit(step)
                return
            else:
                self.emit(step)

    def next_status(self):
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        return {"model_status": status, "model_error": "no such model" if status == "error" else ""}

    def open_documents(self, body):
        if "open_documents" not in body:
            return []
        if not self.hello.get("document_context"):
            self.faults.append("open_documents although document_context was not announced")
            return []
        paths = parse(*strings(body, "open_documents"))
        demand(isinstance(paths, list) and len(paths) <= 4, 400, "open_documents must hold an array of 0-4 paths")
        for path in paths:
            good = isinstance(path, str) and len(path) <= 4096 and markdown(path) and "\0" not in path
            demand(good and path[0] != "/" and ".." not in path.split("/"), 400, "bad path in open_documents")
        return paths

    def on_hello(self, _):
        live = self.next_status() | {"command_policy": self.policy()}
        fixed = self.script.get("hello", {}).keys() - {"command_policy"}
        reply = {k: v if k in fixed else live.get(k, v) for k, v in self.hello.items()}
        return {k: v for k, v in reply.items() if k != "model_error" or "model_status" in reply}

    def on_model(self, _):
        reply = self.next_status()
        self.seen_ready |= reply["model_status"] == "ready"
        return reply | self.git

    def on_ensure(self, body):
        self.ensured, self.seen_ready = True, False
        return self.on_model(body)

    def on_turn(self, body):
        (prompt,) = strings(body, "prompt")
        demand(prompt, 400, "the prompt is empty")
        demand(isinstance(body.get("structured_events", False), bool), 400, "structured_events must be a boolean")
        self.open_documents(body)
        resume = prompt == "/queue resume"
        self.note(self.hello.get("goals") or not re.match(r"/goal(\s|$)", prompt), "goals was not announced")
        self.note(self.hello.get("input_queue") or not resume, "input_queue was not announced")
        self.note(prompt != "/compact", "clients must refuse /compact")
        expect(not self.busy(), 409, "busy")
        status = "ready"
        if self.hello.get("model_status"):
            self.note(self.ensured, "no POST /v1/model/ensure since the last turn")
            self.note(self.seen_ready or not self.ensured, "a turn before the model was reported ready")
            self.ensured, status = False, self.next_status()["model_status"]
            expect(status != "error", 503, "no such model")
        turn = self.turn = Turn(next(self.ids), body.get("structured_events", False), status == "warming", open=True)
        if resume:
            for message in self.selected.inputs.values():
                message["turn"] = turn.id
        else:
            self.record("user", prompt)
        self.player = self.play(next(self.turns, NO_TURN), resume)
        return {"turn_id": turn.id} | ({"model_status": "warming"} if turn.held else {})

    def on_events(self, _, after):
        turn, after = self.turn, cursor(after)
        self.note(after <= turn.delivered, "the cursor is past the events delivered in this turn")
        if turn.held and turn.open:
            turn.held = False
            # The check's outcome is the next status, which is left in place for the next model reply.
            if self.statuses[0] == "error":
                self.say("error", "no such model")
                self.emit({"event": "complete", "exit_code": 1})
        reply = item(turn.events, after)
        turn.delivered = max(turn.delivered, reply.get("seq", 0))
        return reply | self.git

    def on_approval(self, body):
        key, decision = strings(body, "id", "decision")
        demand(key in self.decisions, 409, "no such approval was issued")
        demand(not self.decisions[key], 409, "this approval was already answered")
        demand(decision in ("y", "n", "a"), 400 if key == self.turn.approval else 409, "bad decision")
        self.decisions[key] = decision
        expect(key == self.turn.approval, 409, "this approval is no longer pending")
        return {"ok": True}

    def on_cancel(self, body):
        turn, queue, go_on = self.turn, self.hello.get("input_queue"), body.get("continue_queued", False)
        if body:
            scope = strings(body, "session_id", "turn_id")
            demand(all(scope) and isinstance(go_on, bool), 400, "bad cancel body")
            self.note(queue or not go_on, "continue_queued although input_queue was not announced")
            expect(scope == [self.selected.id, turn.id], 409, "not the current turn")
        else:
            # Until the client has read `complete`, the receipt it holds is for this turn.
            following = turn.open or turn.delivered < len(turn.events)
            self.note(not (queue and following), "an unscoped cancel after the turn's receipt")
        expect(self.busy(), 409, "nothing is running")
        if turn.open and go_on and self.pending():
            turn.skip_wait = not turn.held
            self.consume()
            return {"ok": True, "continued": True}
        if turn.open:
            self.emit({"event": "status", "status": "Stopped"})
            self.emit({"event": "complete", "exit_code": 130})
        return {"ok": True}

    def on_sessions(self, _, after):
        row = {"event": "session", "model": self.hello.get("model", "")}
        listed = [s for s in self.sessions if s.entries or self.script.get("drafts")]
        rows = [
            row | {"id": s.id, "title": s.title, "current": int(s is self.selected), "empty": int(not s.entries)}
            for s in listed
        ]
        return item(rows, cursor(after))

    def on_session(self, _, session_id, after):
        demand(re.fullmatch(SESSION_ID, session_id), 404, "bad session ID")
        after = cursor(after, 404)
        entry = item(self.find(session_id).entries, after)
        if "seq" not in entry:
            return entry
        metadata = json.dumps(entry["metadata"]) if entry.get("metadata") else ""
        return {"event": "message", "thinking": "", "time": "12:00", "reasoning_open": 0, **entry, "metadata": metadata}

    def on_new(self, _):
        expect(not self.busy(), 409, "busy")
        self.selected = Session(next(self.ids))
        self.sessions.insert(0, self.selected)
        return {"id": self.selected.id}

    def on_select(self, body):
        (session_id,) = strings(body, "id")
        expect(not self.busy(), 409, "busy")
        # A user can type any ID after --resume, so its shape is not the client's fault.
        expect(re.fullmatch(SESSION_ID, session_id), 400, "bad session ID")
        self.selected = self.find(session_id)
        return {"ok": True}

    def on_input(self, body, action):
        names = ("session_id", "turn_id", "message_id", "text", "mode")
        session_id, turn_id, key, text, mode = strings(dict.fromkeys(names, "") | body, *names)
        documents = self.open_documents(body)
        demand(re.fullmatch(SESSION_ID, session_id), 404, "bad session ID")
        session = self.find(session_id)
        taking = self.turn.id if self.turn.open and session is self.selected else ""
        waiting = {k: m for k, m in session.inputs.items() if m["state"] == "accepted"}
        if action == "list":
            lines = [f"[{k}] {m['mode']}: {m['text']}\n" for k, m in waiting.items()]
            return {"turn_id": taking, "pending": "".join(lines)}
        demand(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", key), 409, "bad message ID")
        if not action:
            demand(mode in ("", "steer", "follow_up"), 409, "bad mode")
            demand(turn_id and text, 409, "turn_id and text must not be empty")
            expect(len(text.encode()) <= 65536, 409, "the text is too long")
            mode = "follow_up" if text.startswith("!") else mode or "steer"
            sent = (turn_id, mode, text, documents)
            if key not in session.inputs:
                expect(turn_id == taking, 409, "the turn is closed")
                expect(len(waiting) < 100 and len(session.inputs) < 1000, 409, "the queue is full")
                session.inputs[key] = {"sent": sent, "turn": turn_id, "mode": mode, "text": text, "state": "accepted"}
            demand(session.inputs[key]["sent"] == sent, 409, "message ID reused differently")
        expect(key in session.inputs, 409, "unknown message ID")
        if action == "drop":
            expect(key in waiting, 409, "the message is not pending")
            waiting[key]["state"] = "discarded"
        return {"message_id": key, "state": session.inputs[key]["state"]}

    def on_document(self, body):
        root = self.hello.get("workspace") or HELLO["workspace"]
        path = posixpath.relpath(posixpath.join(root, *strings(body, "path")), root)
        text = self.script.get("documents", {}).get(path)
        expect(text is not None and markdown(path) and not path.startswith("../"), 400, "no such Markdown document")
        expect(len(text.encode()) <= 262144 and "\0" not in text, 400, "the document is too large or not text")
        return {"path": path, "text": text}


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        if not self.server.slots.acquire(blocking=False):
            return
        self.data, self.deadline = b"", time.monotonic() + 10
        # A client may abandon an exchange at any point, which is neither answered nor logged.
        with suppress(OSError):
            try:
                self.answer()
            finally:
                self.server.slots.release()
            # Closing with unread bytes would reset the connection and could lose the reply.
            self.request.shutdown(socket.SHUT_WR)
            while self.request.recv(65536):
                pass

    def receive(self):
        self.request.settimeout(max(self.deadline - time.monotonic(), 0.001))
        if not (chunk := self.request.recv(65536)):
            raise ConnectionError
        self.data += chunk

    def read(self, line, faults):
        while b"\r\n\r\n" not in self.data and len(self.data) <= 65536:
            self.receive()
        head, _, self.data = self.data.partition(b"\r\n\r\n")
        demand(len(head) <= 65536, 413, "the request head is too large")
        first, *rest = head.decode("latin-1").split("\r\n")
        start = re.fullmatch(r"(\S+) (\S+) HTTP/1\.1", first)
        demand(start and all(re.match(r"[^\s:]+:", header) for header in rest), 400, "malformed HTTP")
        line["method"], line["target"] = start.groups()
        headers = {}
        for name, _, value in (header.partition(":") for header in rest):
            headers.setdefault(name.lower(), []).append(value.strip(" \t"))
        demand(headers.get("authorization") == [f"Bearer {self.server.peer.script['token']}"], 401, "bad Authorization")
        if "host" not in headers:
            faults.append("no Host header")
        if "transfer-encoding" in headers:
            faults.append("a chunked body")
            return
        if line["method"] == "POST" and "content-length" not in headers:
            faults.append("no Content-Length")
        length = ",".join(headers.get("content-length", ["0"]))
        demand(re.fullmatch(r"[0-9]{1,18}", length), 400, "bad Content-Length")
        expect(int(length) <= 1048576, 413, "the request body is too large")
        while len(self.data) < int(length):
            self.receive()
        if len(self.data) > int(length):
            faults.append("bytes after the request")
        body = parse(self.data[: int(length)])
        line["body"] = body if isinstance(body, dict) else None
        if line["method"] == "GET" and int(length) and line["body"] != {}:
            faults.append("a body on a GET")

    def answer(self):
        line, faults, refusal = {"method": "", "target": "", "body": None}, [], None
        try:
            self.read(line, faults)
        except Refusal as error:
            refusal = error
        # One lock for both keeps the log in the order in which requests took effect.
        with self.server.lock:
            self.server.peer.faults = faults
            try:
                if refusal:
                    raise refusal
                status, reply = self.server.peer.dispatch(**line)
            except Refusal as error:
                status, text, at_fault = error.args
                reply = {"error": text}
                self.server.peer.note(not at_fault, text)
            line |= {"status": status, "violation": "; ".join(faults) or None}
            print(json.dumps(line), file=self.server.log, flush=True)
        body = json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode()
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: application/json\r\n"
            f"Cache-Control: no-store\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self.request.settimeout(10)
        self.request.sendall(head.encode() + body)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, peer, log):
        super().__init__(("127.0.0.1", 0), Handler)
        self.peer, self.log = peer, log
        self.lock, self.slots = threading.Lock(), threading.Semaphore(16)


def main():
    script, log_path = sys.argv[1:]
    with open(log_path, "w", encoding="utf-8") as log:
        server = Server(Peer(json.loads(Path(script).read_bytes())), log)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.server_address[1], flush=True)
        while os.read(0, 4096):
            pass
        # Never released, so that no handler writes to the closed log.
        server.lock.acquire()


if __name__ == "__main__":
    main()
