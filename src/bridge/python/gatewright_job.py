"""Leaves a module running on the host, for `poll: 0`, and prints the path of the job's file.

Arguments: that path, the file's content and the limit in seconds. Stdin is the launcher's.
The files are those of a command's job, which `async_status` reads. It must run on Python 3.6.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

from gatewright_launcher import FOLDER, SECRETS_MARK, hide


def write(path: str, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)


def hide_in_line(line: str, secrets: list) -> str:
    try:
        return json.dumps(hide(json.loads(line), secrets))
    except ValueError:
        return hide(line, secrets)


def masked(stdout: bytes, stderr: bytes) -> list:
    """The two streams without the module's secrets, fit to be written to disk."""
    out, err = (stream.decode(errors="replace").split("\n") for stream in (stdout, stderr))
    reports = [line[len(SECRETS_MARK) :] for line in err if line.startswith(SECRETS_MARK)]
    secrets = [secret for report in reports for secret in json.loads(report)]
    out = [hide_in_line(line, secrets) for line in out]
    err = [hide(line, secrets) for line in err if not line.startswith(SECRETS_MARK)]
    return ["\n".join(lines).encode() for lines in (out, err)]


def supervise(folder: str, code: str, request: bytes, limit: int) -> None:
    launcher = [sys.executable, os.path.join(code, "gatewright_launcher.py")]
    pipe = subprocess.PIPE
    module = subprocess.Popen(
        launcher, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        stdout, stderr = masked(*module.communicate(request, timeout=limit))
        write(os.path.join(folder, "out"), stdout)
        write(os.path.join(folder, "err"), stderr)
        ending = f"{module.returncode} {int(time.time())}\n"
    except subprocess.TimeoutExpired:
        os.killpg(module.pid, signal.SIGKILL)
        ending = "limit\n"
    shutil.rmtree(code, ignore_errors=True)
    write(os.path.join(folder, "end"), ending.encode())


def main() -> None:
    path = os.path.abspath(os.path.expanduser(os.path.expandvars(sys.argv[1])))
    folder, code = path + ".d", os.path.join(path + ".d", "code")
    request = json.loads(sys.stdin.buffer.read().decode())
    # The job outlives the run's folder, so it gets a copy.
    request["arguments"]["_ansible_remote_tmp"] = code
    os.makedirs(folder, mode=0o700)
    shutil.copytree(FOLDER, code, ignore=shutil.ignore_patterns("ansible-moduletmp-*"))
    for part in "start", "out", "err", "end":
        write(os.path.join(folder, part), b"")
    write(path, sys.argv[2].encode())
    print(path, flush=True)
    if os.fork() == 0:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in 0, 1, 2:
            os.dup2(nowhere, stream)
        supervise(folder, code, json.dumps(request).encode(), int(sys.argv[3]))


main()
