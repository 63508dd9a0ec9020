"""Runs and times `benchmarks.baseline`."""

import os
import subprocess
import sys
from contextlib import ExitStack

import psutil

from benchmarks.commands import timed
from tests.support.servers import free_port, wait_for

BASELINE = "The baseline"


class Rival(ExitStack):
    def __init__(self, folder):
        super().__init__()
        folder.mkdir()
        self._command = [sys.executable, "-m", "benchmarks.baseline", folder]
        # implicit has threads of its own, and asks that BLAS has none.
        self._env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}

    def start(self, given, note):
        note(BASELINE, "Import, s", timed([*self._command, "load", given.ratings], self._env)[0])
        note(BASELINE, "Training, s", timed([*self._command, "fit"], self._env)[0])
        port = free_port()
        process = self.enter_context(
            psutil.Popen([*self._command, "serve", str(port)], env=self._env, stdin=subprocess.DEVNULL)
        )
        self.callback(process.kill)
        wait_for(lambda: any(one.status == psutil.CONN_LISTEN for one in process.net_connections()))
        self.url = f"http://127.0.0.1:{port}"
