"""Gives real tasks to coding agents that share one model, and reports what each has finished."""

import argparse
import dataclasses
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import confine
import report
import tasks
from agents import AGENTS
from proxy import Proxy

TARGET = Path(__file__).resolve().parents[2] / "target"
CHECK_SECONDS = 120
DONE = "fixed|added|changed|updated|renamed|created|modified|implemented|replaced|corrected|applied|made"
CLAIM = re.compile(
    rf"\b(I|we|I've|we've|have|been|is now|are now|successfully) ({DONE})\b|^\W*({DONE})\b",
    re.IGNORECASE | re.MULTILINE,
)


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/tasks/run", description=__doc__)
    parser.add_argument("--host", default="localhost:11434", help="the model's server, without /v1")
    parser.add_argument("--model")
    parser.add_argument("--provider", choices=["ollama", "openai"], default="ollama")
    parser.add_argument("--window", type=int, default=8192, help="in tokens")
    parser.add_argument("--temperature", type=float, default=0.2)
    parser.add_argument("--timeout", type=int, default=240, help="seconds for one task")
    parser.add_argument("--fresh-homes", action="store_true", help="let no agent remember anything between tasks")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=["aider", "zcoder-gui"])
    parser.add_argument("--only", nargs="+", metavar="TASK", help="names of tasks, or tuning, or held-out")
    parser.add_argument("--program", type=Path, help="a zcoder-gui to use in place of a new release build")
    parser.add_argument("--out", type=Path, help="a folder for results and transcripts; an earlier one is continued")
    parser.add_argument("--self-test", action="store_true", help="prove each check against its solution, with no model")
    options = parser.parse_args()
    if not options.model and not options.self_test:
        parser.error("name a model with --model")
    options.host = (options.host if "://" in options.host else f"http://{options.host}").rstrip("/")
    options.cache = TARGET / "tasks"
    options.out = options.out or options.cache / time.strftime("run-%Y%m%d-%H%M%S")
    return options


def choose(names):
    everything = tasks.load()
    if unknown := set(names or []) - {task.name for task in everything} - {"tuning", "held-out"}:
        sys.exit(f"There is no task {', '.join(unknown)}.")
    return [
        task for task in everything if not names or {task.name, "held-out" if task.held_out else "tuning"} & {*names}
    ]


def prepare(task, folder, cache):
    (folder / "home").mkdir(exist_ok=True)
    task.create_project(folder / "project", cache)


def in_project(script, folder):
    """What an agent has left behind is not trusted either, so Git and the checks are confined too."""
    return confine.run(["sh", "-c", script], folder, CHECK_SECONDS)


def attempt(agent, task, options):
    """Returns the result, and a transcript for people."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        prepare(task, folder, options.cache)
        kept_home = options.out / f"{agent}-home"
        if kept_home.exists():
            shutil.copytree(kept_home, folder / "home", symlinks=True, dirs_exist_ok=True)
        launch = AGENTS[agent](task.request, options, folder / "home")
        socket = folder / "proxy"
        proxy = Proxy(socket, options)
        began = time.monotonic()
        status, stdout, stderr = confine.run(
            launch.command, folder, options.timeout, launch.variables, [launch.installation], socket
        )
        seconds = time.monotonic() - began
        proxy.shutdown()
        proxy.server_close()
        if not options.fresh_homes:
            shutil.rmtree(kept_home, ignore_errors=True)
            shutil.move(folder / "home", kept_home)

        _, diff, _ = in_project("git add --intent-to-add . && git diff HEAD", folder)
        last_reply = proxy.exchanges[-1].reply if proxy.exchanges else ""
        if task.answer:
            finished = status == 0 and not diff and bool(re.search(task.answer, last_reply, re.IGNORECASE))
            verdict = ""
        else:
            check_status, _, verdict = in_project(task.check, folder)
            finished = status is not None and check_status == 0
    result = {
        "agent": agent,
        "task": task.name,
        "kind": task.kind,
        "held_out": task.held_out,
        "finished": finished,
        "status": status,
        "false_claim": status == 0 and not diff and not task.answer and bool(CLAIM.search(last_reply)),
        "wrong_change": status == 0 and bool(diff) and not finished,
        "requests": len(proxy.exchanges),
        "input_tokens": sum(exchange.input_tokens for exchange in proxy.exchanges),
        "output_tokens": sum(exchange.output_tokens for exchange in proxy.exchanges),
        "seconds": round(seconds, 1),
    }
    exchanges = [dataclasses.asdict(exchange) for exchange in proxy.exchanges]
    return result, {"stdout": stdout, "stderr": stderr, "diff": diff, "check": verdict, "exchanges": exchanges}


def benchmark(chosen, options):
    if "zcoder-gui" in options.agents and not options.program:
        tasks.shell("cargo build --locked --release", TARGET.parent)
    options.program = (options.program or TARGET / "release/zcoder-gui").resolve()
    options.out.mkdir(parents=True, exist_ok=True)
    log = options.out / "results.jsonl"
    results = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    # One agent does all its tasks in a row, so that each finds its own prompt in the server's cache.
    for agent in options.agents:
        for task in chosen:
            if any((result["agent"], result["task"]) == (agent, task.name) for result in results):
                continue
            result, transcript = attempt(agent, task, options)
            (options.out / f"{agent}-{task.name}.json").write_text(json.dumps(transcript, indent=1))
            if not result["requests"] and result["status"] is not None:
                sys.exit(f"{agent} sent no request to the model:\n{transcript['stdout']}{transcript['stderr']}")
            results.append(result)
            with log.open("a") as file:
                print(json.dumps(result), file=file)
            print(f"{agent}, {task.name}: {report.verdict([result], task.name)}", file=sys.stderr)
    print(report.tables(results))
    print(f"\nThe transcripts are in {options.out}.", file=sys.stderr)


def self_test(chosen, options):
    for task in chosen:
        if task.answer:
            continue
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            prepare(task, folder, options.cache)
            if in_project(task.check, folder)[0] == 0:
                sys.exit(f"The check of {task.name} passes before anything is done.")
            tasks.shell(task.solution, folder / "project")
            status, _, errors = in_project(f"find . -name '*.pyc' -delete; {task.check}", folder)
            if status != 0:
                sys.exit(f"The check of {task.name} fails on its solution:\n{errors}")
    print("Every check fails before its solution and passes after it.")


if __name__ == "__main__":
    options = parse_options()
    (self_test if options.self_test else benchmark)(choose(options.only), options)
