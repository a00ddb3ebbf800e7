"""The supervisor's handle on the perception process. No call blocks for long."""

from __future__ import annotations

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing import Pipe

from sd_seg_ros.ros.link import Inheritance, News
from sd_seg_ros.safety.monitor import Verdict

COMMAND = [sys.executable, "-m", "sd_seg_ros.ros.perception.node"]
LONGEST_STEP_S = 0.2  # a longer one means that the supervisor was stopped too


class NetworkProcess:
    def __init__(
        self, args: Sequence[str], environment: Mapping[str, str], inheritance: Inheritance
    ) -> None:
        self._connection, theirs = Pipe()
        self._connection.send(inheritance)
        # It inherits the mask. Ctrl-C is for the supervisor, which then ends it in good order.
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with theirs:
            command = [*COMMAND, str(theirs.fileno()), *args]
            self.process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
        self.has_started, self.silent_s = False, 0.0
        self.builds = 0  # of engines, that are under way

    def answer(self, decide: Callable[[News], dict[str, Verdict]], timeout_s: float) -> None:
        """Answers one message with the verdicts, if it arrives within the timeout."""
        start = time.monotonic()
        try:
            if self._connection.poll(timeout_s):
                self._connection.send(decide(self._connection.recv()))
                self.has_started, self.silent_s = True, 0.0
                return
        except (EOFError, ConnectionError):  # it is ending, and its status will say why
            time.sleep(timeout_s)
        self.silent_s += min(time.monotonic() - start, LONGEST_STEP_S)

    def ask_to_end(self) -> None:
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._connection.close()
