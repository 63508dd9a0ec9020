"""When this command was launched, which is well before its first line runs."""

import os
import time
from contextlib import suppress
from pathlib import Path

# Where the system does not say, this is close: starting Python is nearly all work for the processor.
_ESTIMATE = time.monotonic() - time.process_time()


def launched_at() -> float:
    """Return the launch on the clock of `time.monotonic`."""
    with suppress(OSError):
        # Linux's 22nd field, in ticks since the boot. The second field is a name in parentheses.
        if ticks := int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]):
            return (
                time.monotonic() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
            )
    return _ESTIMATE
