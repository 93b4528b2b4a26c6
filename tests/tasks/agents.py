"""How each agent is installed and started. All may edit and run what they like, since they are confined."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from confine import ADDRESS
from tasks import shell

HOST = "http://{}:{}".format(*ADDRESS)
AIDER = "aider-chat==0.86.2"
PI = "@mariozechner/pi-coding-agent@0.73"


@dataclass
class Launch:
    command: list
    # What the sandbox has to be able to read, wherever it is.
    installation: Path
    variables: dict = field(default_factory=dict)


def zcoder(request, options, _home):
    command = [options.program, "--provider", options.provider, "--host", HOST, "--model", options.model, "--yes"]
    command += ["--context-window", str(options.window), "--prompt", request]
    return Launch(command, options.program)


def aider(request, options, home):
    folder = install("aider", f"python3 -m venv venv && venv/bin/pip install --quiet {AIDER}", options.cache)
    model = f"{'ollama_chat' if options.provider == 'ollama' else 'openai'}/{options.model}"
    # Aider sizes its map of the repository by the window, which it has to be told.
    metadata = home / "metadata.json"
    metadata.write_text(json.dumps({model: {"max_input_tokens": options.window, "max_tokens": options.window}}))
    command = [folder / "venv/bin/aider", "--model", model, "--model-metadata-file", metadata, "--yes-always"]
    command += ["--no-auto-commits", "--no-gitignore", "--no-analytics", "--no-check-update", "--no-pretty"]
    command += ["--no-show-model-warnings", "--no-show-release-notes", "--no-detect-urls", "--message", request]
    variables = {"OLLAMA_API_BASE": HOST, "OPENAI_API_BASE": f"{HOST}/v1", "OPENAI_API_KEY": "none"}
    return Launch(command, folder, variables | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"})


def pi(request, options, home):
    folder = install("pi", f"npm install --silent --prefix . --ignore-scripts {PI}", options.cache)
    provider = {"baseUrl": f"{HOST}/v1", "api": "openai-completions", "apiKey": "none"}
    provider["compat"] = {"supportsDeveloperRole": False}
    provider["models"] = [{"id": options.model, "contextWindow": options.window}]
    (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"local": provider}}))
    command = [folder / "node_modules/.bin/pi", "--provider", "local", "--model", options.model, "-p", request]
    return Launch(command, folder, {"PI_OFFLINE": "1"})


def install(name, script, cache):
    folder = cache / name
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text() != script:
        folder.mkdir(parents=True, exist_ok=True)
        shell(script, folder)
        stamp.write_text(script)
    return folder


AGENTS = {"zcoder-gui": zcoder, "aider": aider, "pi": pi}
