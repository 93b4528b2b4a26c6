"""Runs a program under bubblewrap, where it can write only to one folder and reach only the proxy.

Small models do try to install packages and to write outside their project. The sandbox has a network of its own, in
which this file runs as a script and passes connections to `ADDRESS` on to the proxy's socket.
"""

import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

ADDRESS = ("127.0.0.1", 11500)


def run(command, folder, timeout, variables=None, readable=(), proxy=None):
    """Runs `command` in `folder`/project, with `folder`/home as its home. The status is None after a timeout."""
    own_home = Path.home()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "LANG": "C.UTF-8",
        # Version managers keep their toolchains in the user's real home.
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(own_home / ".rustup")),
        "PYENV_ROOT": os.environ.get("PYENV_ROOT", str(own_home / ".pyenv")),
        **(variables or {}),
    }
    sandbox = [shutil.which("bwrap"), "--unshare-net", "--unshare-pid", "--die-with-parent", "--new-session"]
    sandbox += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run"]
    # The checks are hidden with the folder that holds them.
    sandbox += ["--tmpfs", Path(__file__).parent, "--ro-bind", __file__, __file__]
    for path in readable:
        sandbox += ["--ro-bind", path, path]
    sandbox += ["--bind", folder, folder, "--chdir", folder / "project"]
    if proxy:
        sandbox += ["--bind", proxy, proxy, sys.executable, __file__, proxy]
    try:
        done = subprocess.run(
            [*sandbox, *command],
            check=False,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
        status, stdout, stderr = done.returncode, done.stdout, done.stderr
    except subprocess.TimeoutExpired as expired:
        status, stdout, stderr = None, expired.stdout or b"", expired.stderr or b""
    return status, stdout.decode(errors="replace"), stderr.decode(errors="replace")


def copy(source, target):
    try:
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)
    except OSError:
        # One side has hung up, and the other learns of it when its socket is closed.
        target.close()


def forward(listener, proxy):
    while True:
        inner, _ = listener.accept()
        outer = socket.socket(socket.AF_UNIX)
        outer.connect(proxy)
        threading.Thread(target=copy, args=(inner, outer), daemon=True).start()
        threading.Thread(target=copy, args=(outer, inner), daemon=True).start()


if __name__ == "__main__":
    threading.Thread(target=forward, args=(socket.create_server(ADDRESS), sys.argv[1]), daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
