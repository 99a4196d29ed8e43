"""Runs Python as a fork of a process that has imported Scrapy, which saves a second each time."""

import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import subprocess
import sys
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["forking", "scrapy_modules"])


def _run(arguments, env, cwd, stdout, stderr):
    assert "scrapy_modules" in sys.modules, "the fork server hides a failed import"
    os.chdir(cwd)
    for descriptor, path in enumerate([stdout, stderr], 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    os.environ.clear()
    os.environ.update(env)
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, str(cwd))
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


class Fork:
    """As much of Popen as the tests use. Every fork has the PYTHONPATH of the first."""

    def __init__(self, command, env, cwd, stdout, stderr):
        with mock.patch.dict(os.environ, env, clear=True):
            multiprocessing.forkserver.ensure_running()
        self._command = [str(word) for word in command]
        arguments = (self._command[1:], env, cwd, stdout.name, stderr.name)
        self._process = _CONTEXT.Process(target=_run, args=arguments)
        self._process.start()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._command, timeout)

    def kill(self):
        self._process.kill()
