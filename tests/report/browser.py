"""Drives Chromium through its DevTools pipe, so that every step waits for an answer and none for a clock."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_QUIET = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--password-store=basic",
]
#: For each answer, so that a browser that hangs fails the test.
_PATIENCE_SECONDS = 120

#: Acts on the report in a frame as a reader would, and gives back what it saw.
_READER = """(async () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((each) => each.textContent.replace(/\\s+/g, " ").trim());
  const follow = (selector) => new Promise((done) => {
    frames[0].addEventListener("hashchange", done, {once: true});
    page.querySelector(selector).click();
  });
  const enter = (name, value) => {
    const field = page.querySelector(`#filters [name=${name}]`);
    field.value = value;
    field.dispatchEvent(new Event("input", {bubbles: true}));
  };
  const resize = (width) => (document.querySelector("iframe").width = width) && document.body.offsetWidth;
  const boxes = (selector) => all(selector).map((each) => each.getBoundingClientRect());
  const style = (selector) => frames[0].getComputedStyle(page.querySelector(selector));
  const seen = {};
  STEPS
  return seen;
})()"""


class Browser:
    def __init__(self, profile):
        ours, theirs = socket.socketpair()
        ours.settimeout(_PATIENCE_SECONDS)
        flags = [*_QUIET, "--allow-file-access-from-files", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        if os.geteuid() == 0:  # as root, it does not start otherwise
            flags.append("--no-sandbox")
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null >/dev/null', "sh", CHROMIUM, *flags, "about:blank"]
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs, stderr=subprocess.DEVNULL, start_new_session=True)
        self._socket, self._unread, self._ids, self._events, self._session = ours, b"", itertools.count(1), [], None

    def connect(self):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        self.call("Page.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        command = dict(id=next(self._ids), method=method, params=params)
        if self._session is not None:
            command["sessionId"] = self._session
        self._socket.sendall(json.dumps(command).encode() + b"\0")
        while (answer := self._receive()).get("id") != command["id"]:
            self._events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            received = self._socket.recv(2**20)
            assert received, "Chromium has ended"
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, file):
        self._events.clear()
        loaded = dict(name="load", loaderId=self.call("Page.navigate", url=file.as_uri())["loaderId"])
        while not any(loaded.items() <= event.get("params", {}).items() for event in self._events):
            self._events.append(self._receive())

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer["result"].get("description")
        return answer["result"].get("value")

    def read(self, page, steps):
        """What the script `steps` puts in `seen`."""
        frame = page.with_name("frame.html")
        frame.write_text(f'<!doctype html><iframe src="{page.name}" width="1280" height="800"></iframe>')
        self.open(frame)
        return self.evaluate(_READER.replace("STEPS", steps))

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
