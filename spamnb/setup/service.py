"""A user's service that keeps `spamnb imap --watch` running, under systemd or launchd."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from spamnb.settings import config_home
from spamnb.setup.recipes import recipes

_UNIT, _AGENT = "spamnb-watch.service", "spamnb.watch.plist"


class Service(NamedTuple):
    path: Path
    text: bytes
    # The last of these starts it. The others may fail, as when there is nothing to stop.
    commands: list[list[str]]

    def install(self) -> bool:
        """Install the service, and say whether it has started."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.text)
        statuses = [subprocess.run(each, capture_output=True).returncode for each in self.commands]
        return statuses[-1] == 0


def own_command() -> list[str]:
    """The command that runs spamnb, by its whole path: services and cron search few folders."""
    program = os.path.abspath(sys.argv[0])
    is_script = os.path.basename(program) == "spamnb"
    return [program] if is_script else [sys.executable, "-m", "spamnb"]


def service_for(command: list[str]) -> Service | None:
    if shutil.which("launchctl"):
        return _launchd(command)
    return _systemd(command) if shutil.which("systemctl") else None


def _systemd(command: list[str]) -> Service:
    line = " ".join(json.dumps(word, ensure_ascii=False) for word in command)
    line = line.replace("%", "%%").replace("$", "$$")
    # The password's command must be found as it was just now.
    search_path = json.dumps(f"PATH={os.environ.get('PATH', os.defpath)}", ensure_ascii=False)
    lines = f"ExecStart={line}\nEnvironment={search_path.replace('%', '%%')}"
    text = re.sub("(?m)^ExecStart=.*", lambda _: lines, recipes()[f"systemd/{_UNIT}"].read_text())
    steps = (["daemon-reload"], ["enable", _UNIT], ["restart", _UNIT])
    commands = [["systemctl", "--user", *step] for step in steps]
    return Service(Path(config_home(), "systemd", "user", _UNIT), text.encode(), commands)


def _launchd(command: list[str]) -> Service:
    agent = plistlib.loads(recipes()[f"launchd/{_AGENT}"].read_bytes())
    agent["ProgramArguments"] = command
    agent["EnvironmentVariables"] = {"PATH": os.environ.get("PATH", os.defpath)}
    path, domain = Path.home() / "Library" / "LaunchAgents" / _AGENT, f"gui/{os.getuid()}"
    commands = [["launchctl", verb, domain, str(path)] for verb in ("bootout", "bootstrap")]
    return Service(path, plistlib.dumps(agent), commands)
