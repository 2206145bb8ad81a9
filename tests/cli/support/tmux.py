"""A shell in a private tmux server, to type at and to read the screen of."""

import os
import re
import subprocess
import tempfile
import time

import pytest

from harness import BPFPMU, WORKLOADS

PATIENCE = 20
PROMPT = "ready>"


class Terminal:
    def __init__(self, workdir, columns=80, lines=24):
        self.workdir = workdir
        # The path of a socket must be short.
        self.folder = tempfile.TemporaryDirectory(prefix="tmux")
        self.env = {"PATH": f"{BPFPMU.parent}:{WORKLOADS}:{os.environ['PATH']}", "TZ": "UTC",
                    "LANG": "C.UTF-8", "PS1": PROMPT + " ", "HOME": os.environ.get("HOME", "/")}
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", workdir,
                  "env", "TERM=screen", "sh", "-i")
        self.shell_pid = int(self.state("pane_pid"))
        self.wait(PROMPT)

    def tmux(self, *words):
        return subprocess.run(
            ["tmux", "-u", "-f", os.devnull, "-S", f"{self.folder.name}/socket", *map(str, words)],
            env=self.env, check=True, capture_output=True, text=True).stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self.folder.cleanup()

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def until(self, condition, what="", patience=PATIENCE):
        """The first screen that meets the condition, and that isn't being drawn."""
        __tracebackhide__ = True
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            screen = self.screen()
            if condition(screen) and self.screen() == screen:
                return screen
            time.sleep(0.02)
        pytest.fail(f"the screen never showed {what or 'what was expected'}:\n{self.screen()}")

    def wait(self, *patterns, without=None, patience=PATIENCE):
        __tracebackhide__ = True
        return self.until(
            lambda screen: all(re.search(pattern, screen, re.M) for pattern in patterns)
            and not (without and re.search(without, screen, re.M)),
            f"{patterns}, without {without}", patience)

    def wait_selected(self, pattern):
        """The selected line is the only one that starts on cyan, above the keys."""
        __tracebackhide__ = True

        def is_selected(number):
            line = self.tmux("capture-pane", "-p", "-e", "-S", number, "-E", number)
            return re.match(r"(\x1b\[[0-9;]*m)*\x1b\[46m", line)

        return self.until(lambda screen: any(
            re.search(pattern, line) and is_selected(number)
            for number, line in enumerate(screen.splitlines()[:-1])), f"{pattern} selected")

    def child_pid(self):
        """Of the shell's newest child."""
        with open(f"/proc/{self.shell_pid}/task/{self.shell_pid}/children") as children:
            return int(children.read().split()[-1])
