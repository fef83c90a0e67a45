"""The dashboards. A misspelt series makes an empty panel and no error, so every query is run."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest
import yaml

from deploy.grafana import generate
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.demo import script
from fleetpulse.streams.tools.demo.agent import PERSONAS
from fleetpulse.streams.tools.demo.history import TENANT
from fleetpulse.streams.tools.demo.run import sending
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.actions import tasks
from tests.support.prometheus import Server, running_prometheus
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

FILES = {path.name: path.read_text() for path in sorted(generate.FOLDER.glob("*.json"))}
BOARDS = {Path(name).stem: json.loads(text) for name, text in FILES.items()}
QUERIES = {
    (name, panel["title"], target["legendFormat"]): target["expr"]
    for name, board in BOARDS.items()
    for panel in board["panels"]
    for target in panel["targets"]
}
ODD_TENANT = 'R&D "west" (2)'
ODD_AGENTS = ("<script>", "a/b", 'a"b', "a\\b", "a'b", "a.b", "a|b", "a-b", "[ü+")


def filled(query: str, tenant: str | None = TENANT, agent: str = script.DECLINER) -> str:
    """As Grafana fills in variables. No tenant stands for "All"."""

    def escaped(name: str) -> str:
        return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", name)

    query = query.replace("${tenant:regex}", escaped(tenant) if tenant else ".*")
    return query.replace("${agent:regex}", escaped(agent)).replace("$__rate_interval", "1m")


def choices(prometheus: Server, variable: dict[str, Any], tenant: str = TENANT) -> set[str]:
    selector, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
    match = urlencode({"match[]": filled(selector, tenant)})
    return set(json.loads(prometheus.request(f"/api/v1/label/{label}/values?{match}")[1])["data"])


@pytest.fixture(scope="module")
def prometheus(kafka: LocalKafka, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    settings = Settings(broker=kafka.address, prefix="grafana", partitions=2, grace_seconds=2)
    folder = tmp_path_factory.mktemp("grafana")
    with closing(Cluster(settings, folder)) as cluster:
        worker = cluster.worker()
        send_actions(settings, script.past(now_ms()))
        odd = [tasks("green", 12, now_ms(), tenant=ODD_TENANT, agent=name) for name in ODD_AGENTS]
        send_actions(settings, [action for each in odd for action in each])
        mute = json.dumps({"tenant": TENANT, "concern": "tokens.rose", "seconds": 3600})
        assert worker.request("POST", "/v1/mutes", mute)[0] == 201
        cluster.settle()
        with sending(settings, []), running_prometheus(folder, [worker.url], rules=None) as server:
            wait_for(lambda: server.query("count_over_time(up[1m]) > 3"), what="some scrapes")
            yield server


def test_the_json_is_what_the_generator_writes() -> None:
    assert generate.files(Settings()) == FILES, "Run python -m deploy.grafana.generate."


def test_compose_mounts_the_dashboards_where_grafana_looks() -> None:
    grafana = generate.FOLDER.parent
    provisioned = yaml.safe_load((grafana / "provisioning/dashboards/fleetpulse.yml").read_text())
    services = yaml.safe_load((grafana.parent / "compose.yml").read_text())["services"]
    path = provisioned["providers"][0]["options"]["path"]
    assert f"./grafana/dashboards:{path}:ro" in services["grafana"]["volumes"]


def test_every_query_returns_rows(prometheus: Server) -> None:
    def has_rows(query: str) -> bool:
        query = query.removesuffix(" > 0")  # The demo does not have every incident.
        # No one agent has every figure: a quality gap needs a rejection this week.
        return any(map(prometheus.query, {filled(query, agent=each.name) for each in PERSONAS}))

    def empty() -> list[tuple[str, ...]]:
        return [key for key, query in QUERIES.items() if not has_rows(query)]

    try:
        wait_for(lambda: not empty(), 45)  # A tenant's figures follow its agents'.
    except AssertionError:
        assert empty() == []


def test_every_series_exists_even_where_an_or_would_hide_it(prometheus: Server) -> None:
    names = set(re.findall(r"fleetpulse_\w+", " ".join(QUERIES.values())))
    wait_for(lambda: prometheus.query("fleetpulse_tenant_w_score"), what="a tenant's W")
    assert [name for name in names if not prometheus.query(name)] == []


def test_rows_have_their_legend_s_labels_and_no_needless_instance(prometheus: Server) -> None:
    for (_, title, legend), query in QUERIES.items():
        named = set(re.findall(r"{{(\w+)}}", legend))
        for row in prometheus.query(filled(query, tenant=None)):
            assert named <= set(row["metric"]), title
            assert ("instance" in row["metric"]) == ("instance" in named), title


def test_the_table_ranks_an_agent_by_its_worst_trouble(prometheus: Server) -> None:
    def states() -> dict[str, str]:
        rows = prometheus.query(filled(QUERIES["fleet", "Agents, worst first", "State"]))
        names = generate.STATE["mappings"][0]["options"]
        return {row["metric"]["agent"]: names[row["value"][1]]["text"] for row in rows}

    wait_for(lambda: states()[script.DECLINER] == "Low W", what="the decline")
    assert states()["reviewer"] == "OK"


def test_the_variables_offer_every_name_and_each_picks_only_itself(prometheus: Server) -> None:
    _, tenants, agents, _ = BOARDS["agent"]["templating"]["list"]
    _, fleets, _ = BOARDS["fleet"]["templating"]["list"]
    assert choices(prometheus, tenants) == choices(prometheus, fleets) == {TENANT, ODD_TENANT}
    assert choices(prometheus, agents, ODD_TENANT) == set(ODD_AGENTS)
    for name in ODD_AGENTS:
        rows = prometheus.query(filled(QUERIES["agent", "State", "State"], ODD_TENANT, name))
        assert [row["metric"] for row in rows] == [{"tenant": ODD_TENANT, "agent": name}]
