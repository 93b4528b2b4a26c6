"""The benchmark's tasks, and the projects in which they are set.

A task is a `[[task]]` table in `tuning.toml` or `held_out.toml`:

    name      Its name in reports and for --only.
    request   All that the agent is told.
    files     The files of a small project, or
    package   the name of a real package in PACKAGES.
    setup     A script that plants a fault before the first commit.
    check     A script that succeeds once the task is done. The agent never sees it.
    solution  A script that does the task, with which --self-test proves the check.
    answer    For a question, in place of a check: a pattern that the reply must match while no file changes.
"""

import shutil
import subprocess
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

# Each script leaves a package in the folder `package`.
PACKAGES = {
    "lodash": "npm pack --silent lodash@4.17.21 && tar xzf lodash-4.17.21.tgz",
    "networkx": "python3 -m pip install --quiet --no-deps --no-compile --target package networkx==3.3",
}
IGNORED = "__pycache__\n.aider*\n"


@dataclass
class Task:
    name: str
    request: str
    held_out: bool
    files: dict = field(default_factory=dict)
    package: str = ""
    setup: str = ""
    check: str = ""
    solution: str = ""
    answer: str = ""

    @property
    def kind(self):
        if self.answer:
            return "question"
        return "package" if self.package else "small"

    def create_project(self, folder, cache):
        """Makes `folder` a Git repository with one commit."""
        if self.package:
            shutil.copytree(fetch(self.package, cache), folder)
        for name, text in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        shell(self.setup, folder)
        shell("git init --quiet --initial-branch main", folder)
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text(IGNORED)
        shell("git config user.name benchmark && git config user.email benchmark@example.invalid", folder)
        shell("git add --all && git commit --quiet --no-gpg-sign --no-verify --message Start", folder)


def load():
    tasks = []
    for name, held_out in [("tuning.toml", False), ("held_out.toml", True)]:
        table = tomllib.loads((Path(__file__).parent / name).read_text())
        tasks += [Task(held_out=held_out, **task) for task in table["task"]]
    return tasks


def fetch(package, cache):
    folder = cache / package
    if not (folder / "fetched").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        shell(PACKAGES[package], folder)
        (folder / "fetched").touch()
    return folder / "package"


def shell(script, folder):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
