"""Work that can wait runs behind mail, but not so far behind that a busy host starves it."""

import os
import threading
from contextlib import suppress

_NICENESS = 5


def give_way_to_mail() -> None:
    """For this thread alone, and for good. On Linux, niceness belongs to the thread."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
