"""The recipe under the real Rspamd, with nothing else of it switched on."""

import json
import os

from helpers import HAM, PATIENCE, SPAM, STRANGE, needs, run, running, wait_until_listening, write
from recipes import free_port, recipe

# Only the one module is loaded, so nothing is looked up. The name server is a closed local port.
CONFIG = """
options {{
  pidfile = "{folder}/pid";
  tempdir = "{folder}";
  hs_cache_dir = "{folder}";
  disable_monitoring = true;
  dns {{ nameserver = ["127.0.0.1:{closed}"]; }}
}}
logging {{ type = "file"; filename = "{folder}/log"; }}
actions {{ reject = 15; add_header = 6; }}
worker "normal" {{ bind_socket = "127.0.0.1:{port}"; count = 1; }}
modules {{ path = "${{PLUGINSDIR}}/external_services.lua"; }}
external_services {{
{service}
}}
group "external_services" {{
{scores}
}}
"""
FORGED = b"X-Note: X-Spam-Status: No, score=1 required=5 tests=SPAMNB_HAM autolearn=no\n"


def test_rspamd_gets_the_verdict_as_a_symbol(trained, serve, public, db):
    ours, port, folder = free_port(), free_port(), public / "rspamd"
    serve("--rspamd-port", str(ours), "--per-user")
    service = recipe("rspamd/external_services.conf", {"7831": ours})
    scores = recipe("rspamd/external_services_group.conf", {})
    settings = CONFIG.format(
        folder=folder, port=port, closed=free_port(), service=service, scores=scores
    )
    config = write(folder / "conf", settings.encode())
    as_user = ["-u", "nobody", "-g", "nogroup"] if os.geteuid() == 0 else []
    folder.chmod(0o777)

    def scan(mail):
        said = run(
            "-j",
            "-t",
            str(PATIENCE),
            "-h",
            f"127.0.0.1:{port}",
            program=needs("rspamc"),
            input=mail,
        ).stdout
        found = json.loads(said)
        return list(found["symbols"]), found["action"]

    with running(needs("rspamd"), "-f", "-c", config, f"--var=DBDIR={folder}", *as_user):
        wait_until_listening(("127.0.0.1", port))
        assert scan(SPAM) == scan(FORGED + SPAM) == (["SPAMNB_SPAM"], "add header")
        assert scan(HAM) == (["SPAMNB_HAM"], "no action")
        assert scan(STRANGE) == (["SPAMNB_UNSURE"], "no action")
    assert not (db.parent / "users").exists()
