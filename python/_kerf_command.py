"""The `kerf` that pip installs. It stands outside the package, which would import NumPy."""

import os
import signal
import sys


def _environment_as_given() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE, which the profiled program must not inherit."""
    environment = dict(os.environb)
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return environment
    environment.pop(b"LC_CTYPE", None)
    return environment | {name: value for name, _, value in entries if name == b"LC_CTYPE"}


def main() -> None:
    # Python ignores these, and that too would pass on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "kerf", "bin", "kerf")
    os.execve(program, [program, *sys.argv[1:]], _environment_as_given())
