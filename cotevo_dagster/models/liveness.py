"""Tells whether the process behind an owner still runs."""

import os
import socket
import time
from pathlib import Path
from typing import NamedTuple, Self

import psutil

HEARTBEAT_EXPIRY = 60.0


class ProcessId(NamedTuple):
    host: str
    pid: int
    started: float
    """Tells the process from a later one that was given the same pid."""

    @classmethod
    def current(cls) -> Self:
        # Containers can share a host name without seeing each other's pids.
        namespace = Path("/proc/self/ns/pid").readlink() if psutil.LINUX else ""
        return cls(f"{socket.gethostname()} {namespace}", os.getpid(), _start_time(psutil.Process()))

    def finds_alive(self, other: Self, heartbeat: float) -> bool:
        """On the same host the system is asked, so a process that is only stalled counts as alive."""
        if other.host != self.host:
            return time.time() - heartbeat < HEARTBEAT_EXPIRY
        try:
            process = psutil.Process(other.pid)
            return _start_time(process) == other.started and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


def _start_time(process: psutil.Process) -> float:
    # Linux counts from boot, and the date of the boot moves whenever the clock is set.
    return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)
