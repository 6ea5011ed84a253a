"""Runs one program within limits, and leaves none of its processes behind."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from tools.sandbox.outcome import Outcome

MAX_PROCESSES = 256
MAX_OUTPUT_MB = 16
MAX_FILE_MB = 4096
KEPT_START, KEPT_END = 2000, 4000
LOOK_EVERY = 0.05
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

# Standard input is a pipe that closes when we die, however that happens. A watcher then kills the process group.
WRAPPER = """ulimit -c 0; ulimit -f {blocks} 2>/dev/null
exec 3<&0 </dev/null
(read -r _ <&3; kill -9 0) >/dev/null 2>&1 &
"$@" 3<&-
exit $?"""


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    stop: threading.Event

    @property
    def out_of_memory(self) -> str:
        return f"Stopped at the memory limit of {self.memory_mb} MB (TEAMWRIGHT_SANDBOX_MEMORY_MB)."


class Output(threading.Thread):
    """Drains a pipe, keeping its start and its end."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        assert pipe
        self._pipe, self._kept, self.size = pipe, bytearray(), 0
        self.start()

    def run(self) -> None:
        with self._pipe:
            while self.size <= MAX_OUTPUT_MB << 20 and (data := self._pipe.read(1 << 16)):
                self.size += len(data)
                self._kept += data
                del self._kept[KEPT_START:-KEPT_END]

    def text(self) -> str:
        # An unsandboxed daemon may still hold the pipe.
        self.join(2)
        data = bytes(self._kept)
        if left_out := self.size - len(data):
            data = data[:KEPT_START] + f"\n[{left_out:,} bytes left out]\n".encode() + data[KEPT_START:]
        return COLOURS.sub("", data.decode(errors="replace")).replace("\r\n", "\n")


def supervise(arguments: Sequence[str] | str, folder: Path, variables: Mapping[str, str], limits: Limits) -> Outcome:
    """`arguments` is a string only for a Windows command line."""
    if sys.platform != "win32":
        arguments = ["/bin/sh", "-c", WRAPPER.format(blocks=MAX_FILE_MB * 2048), "sh", *arguments]
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        arguments,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL if sys.platform == "win32" else pipe,
        stdout=pipe,
        stderr=pipe,
        bufsize=0,
        start_new_session=True,
    )
    family = {psutil.Process(child.pid)}
    try:
        outputs = Output(child.stdout), Output(child.stderr)
        limit = _watch(child, family, outputs, limits)
    finally:
        _kill(child, family)
    stdout, stderr = (output.text() for output in outputs)
    code = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return Outcome(code, stdout, stderr, limit or _too_much_output(outputs) or _too_large_a_file(code, stderr))


def _watch(
    child: subprocess.Popen[bytes], family: set[psutil.Process], outputs: Sequence[Output], limits: Limits
) -> str:
    # Waiting with a time-out polls, which would slow every short run.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    deadline = time.monotonic() + limits.seconds
    while True:
        waiter.join(LOOK_EVERY)
        if not waiter.is_alive():
            return ""
        if limits.stop.is_set():
            return "Cancelled."
        if time.monotonic() > deadline:
            return f"Stopped at the time limit of {limits.seconds:g} s. Servers and watchers cannot be left running."
        if limit := _too_much_output(outputs):
            return limit
        _update(child, family)
        if len(family) > MAX_PROCESSES:
            return f"Stopped at the limit of {MAX_PROCESSES} processes."
        # Resident sizes count shared pages many times, but are far quicker to read.
        if all(_memory(family, exact) > limits.memory_mb << 20 for exact in (False, True)):
            return limits.out_of_memory


def _too_much_output(outputs: Sequence[Output]) -> str:
    if any(output.size > MAX_OUTPUT_MB << 20 for output in outputs):
        return f"Stopped at the output limit of {MAX_OUTPUT_MB} MB. Print less, or write to a file."
    return ""


def _too_large_a_file(code: int, stderr: str) -> str:
    signalled = sys.platform != "win32" and code == 128 + signal.SIGXFSZ
    if signalled or (code and "File too large" in stderr):
        return f"Stopped at the file size limit of {MAX_FILE_MB} MB."
    return ""


def _update(child: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    """Those seen before stay in the family: outside bubblewrap, an orphan leaves the tree."""
    if child.returncode is None:
        with suppress(psutil.Error):
            family.update(psutil.Process(child.pid).children(recursive=True))
    family.intersection_update([process for process in family if _is_alive(process)])


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        # A process whose first thread has ended looks like a zombie.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False


def _memory(family: set[psutil.Process], exact: bool) -> int:
    total = 0
    for process in family:
        with suppress(psutil.Error):
            size = process.memory_info().rss
            with suppress(psutil.AccessDenied):
                size = getattr(process.memory_full_info(), "pss", size) if exact else size
            total += size
    return total


def _kill(child: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    _update(child, family)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    # Eldest first: the death of a sandbox's first process takes all the others with it.
    for process in sorted(family, key=lambda process: process.pid):
        with suppress(psutil.Error):
            process.kill()
    child.wait()
    if child.stdin:
        child.stdin.close()
    deadline = time.monotonic() + 10
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.005)
