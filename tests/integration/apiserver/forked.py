"""An API server as a process that is forked from one with its modules loaded. Most of a start is imports."""

import multiprocessing
import os
import runpy
import sys

_FORKS = multiprocessing.get_context("forkserver")
# Each child runs this process's script again, which imports pytest.
_FORKS.set_forkserver_preload(["kube_apiserver.app.server", "pytest"])


def _run(flags, log):
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = ["kube-apiserver", *flags]
    runpy.run_module("kube_apiserver", run_name="__main__")


class ForkedServer:
    """Has what the tests need of a `subprocess.Popen`."""

    def __init__(self, flags, log):
        self._process = _FORKS.Process(target=_run, args=(flags, log))
        self._process.start()

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()

    def terminate(self):
        if self.poll() is None:
            self._process.terminate()

    def kill(self):
        if self.poll() is None:
            self._process.kill()
