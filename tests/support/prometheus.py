"""A real Prometheus, a real Alertmanager and a webhook, all on loopback."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlencode

import yaml

from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus" / "rules.yml"
ROUTING = DEPLOY / "alertmanager" / "alertmanager.yml"


@dataclass
class Server:
    address: str

    @property
    def url(self):
        return f"http://{self.address}"

    def request(self, path, body=None):
        """The status and the body. With a body it is a POST of JSON."""
        connection = HTTPConnection(self.address, timeout=30)
        try:
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, data, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def query(self, expr):
        """Prometheus's rows, each like `{"metric": {...}, "value": [time, "1"]}`."""
        status, body = self.request("/api/v1/query?" + urlencode({"query": expr}))
        assert status == 200, f"{expr}: {body.decode()}"
        return json.loads(body)["data"]["result"]


@contextmanager
def running_prometheus(folder, targets, *, rules=RULES, alertmanager=None, token=None, env=None):
    """Scrapes `targets` (URLs or host:port) each second, as job `fleetpulse`. Rules may be None.

    Its links are set up as in Compose, from the variables in `env`.
    """
    shipped = yaml.safe_load(RULES.with_name("prometheus.yml").read_text())
    job = {
        "job_name": "fleetpulse",
        "static_configs": [{"targets": [each.removeprefix("http://") for each in targets]}],
    }
    if token:
        job["authorization"] = {"credentials": token}
    config = {
        "global": shipped["global"]
        | dict.fromkeys(("scrape_interval", "scrape_timeout", "evaluation_interval"), "1s"),
        "rule_files": [str(rules)] if rules else [],
        "scrape_configs": [job],
    }
    if alertmanager:
        receivers = [{"static_configs": [{"targets": [alertmanager.address]}]}]
        config["alerting"] = shipped["alerting"] | {"alertmanagers": receivers}
    storage = f"--storage.tsdb.path={folder / 'prometheus-data'}"
    compose = yaml.safe_load((DEPLOY / "compose.yml").read_text())["services"]["prometheus"]
    flags = [
        flag.replace("/etc/prometheus", str(RULES.parent))
        for flag in compose["command"]
        if flag.startswith(("--web.user-assets", "--enable-feature"))
    ]
    with _running("prometheus", folder, config, storage, *flags, env=env) as server:
        yield server


@contextmanager
def running_alertmanager(folder, config):
    """`config` is the parsed YAML. Clustering is off, so it listens on loopback only."""
    flags = (f"--storage.path={folder / 'alertmanager-data'}", "--cluster.listen-address=")
    templates = [str(ROUTING.with_name(name)) for name in config.get("templates", ())]
    config = config | {"templates": templates}
    with _running("prometheus-alertmanager", folder, config, *flags) as server:
        yield server


@contextmanager
def running_webhook():
    """Its URL, and a list that grows by each JSON body that is posted to it."""
    with Webhook() as hook:
        yield f"http://{hook.address}/", hook.messages


@contextmanager
def _running(program, folder, config, *flags, env=None):
    server = Server(f"127.0.0.1:{free_port()}")
    folder.mkdir(parents=True, exist_ok=True)
    file, log = folder / f"{program}.yml", folder / f"{program}.log"
    file.write_text(json.dumps(config))  # JSON is YAML
    command = [require(program), f"--config.file={file}", f"--web.listen-address={server.address}"]
    command += [f"--web.external-url={server.url}", *flags]
    with log.open("wb") as output:
        child = children.spawn(command, stdout=output, stderr=output, env=os.environ | (env or {}))

    def ready():
        assert child.poll() is None, log.read_text()
        try:
            return server.request("/-/ready")[0] == 200
        except (OSError, HTTPException):
            return False

    try:
        wait_for(ready, 60, f"{program} to be ready")
        yield server
    finally:
        children.kill(child)
