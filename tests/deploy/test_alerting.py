"""From an action to a notification, with the shipped rules and routing."""

import json
from contextlib import ExitStack

import pytest
import yaml

from fleetpulse.streams.kafka.sending import send_actions
from tests.support.actions import act, tasks
from tests.support.prometheus import (
    ROUTING,
    running_alertmanager,
    running_prometheus,
    running_webhook,
)
from tests.support.runs import runs
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

LOW = "FleetpulseAgentWScoreLow"
SPEED_UP = 10
FLEET_SERIES = '{__name__=~"fleetpulse_(agent|tenant|partition|clock)_.+"}'


def hurried_routing(url):
    config = yaml.safe_load(ROUTING.read_text())
    for route in (config["route"], *config["route"]["routes"]):
        if wait := route.get("group_wait"):
            route["group_wait"] = f"{int(wait[:-1]) * {'s': 1, 'm': 60}[wait[-1]] // SPEED_UP}s"
    config["route"]["group_interval"] = "2s"
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": url}]
    return config


@pytest.fixture
def paging(tmp_path):
    """An Alertmanager, and the notifications that it has sent."""
    with ExitStack() as stack:
        url, received = stack.enter_context(running_webhook())
        yield stack.enter_context(running_alertmanager(tmp_path, hurried_routing(url))), received


def alerts_held(alertmanager):
    return json.loads(alertmanager.request("/api/v2/alerts")[1])


def test_trouble_is_told_once_outlasts_a_worker_and_resolves(cluster, settings, paging, tmp_path):
    alertmanager, received = paging
    workers = [cluster.worker(wait=False, grace_seconds=1) for _ in range(2)]

    def told(**labels):
        notes = [note for note in received if labels.items() <= note["groupLabels"].items()]
        return [(note["groupLabels"]["alertname"], note["status"]) for note in notes]

    with running_prometheus(tmp_path, [w.url for w in workers], alertmanager=alertmanager) as prom:

        def exporters():
            """The instances of each series."""
            found = {}
            for row in prom.query(FLEET_SERIES):
                instance = row["metric"].pop("instance")
                found.setdefault(frozenset(row["metric"].items()), []).append(instance)
            return found

        def firing_since():
            rows = prom.query("ALERTS_FOR_STATE")
            return {frozenset(row["metric"].items()): row["value"][1] for row in rows}

        shared = "count(count by (instance) (fleetpulse_clock_timestamp_seconds) == 2) == 2"
        wait_for(lambda: prom.query(shared), 120, "two workers to share the partitions")

        # Forty agents stop together, and their deadlines fall over four seconds.
        names, now = [f"agent-{n}" for n in range(40)], now_ms()
        actions = tasks("blocked", 20, now - 6 * 60_000, agent="coder")
        for n, name in enumerate(names):
            silent = {"tenant": "night", "agent": name}
            actions.append(act("profile", now, silence_seconds=4 + n / 10, **silent))
            actions.append(act("heartbeat", now, **silent))
        send_actions(settings, actions)
        wait_for(lambda: told(alertname=LOW) and told(tenant="night"), what="both notifications")
        wait_for(lambda: prom.query("sum(fleetpulse_agent_dormant) == 40"), what="all to be silent")
        wait_for(
            lambda: prom.query('count(ALERTS{tenant="night"} offset 15s) == 41'),
            what="the single alerts to outlast their group_wait",
        )
        before, since = exporters(), firing_since()
        assert {len(instances) for instances in before.values()} == {1}

        (coder,) = prom.query('fleetpulse_agent_w_score{agent="coder"}')
        leaver, stayer = sorted(
            workers, key=lambda w: w.url != f"http://{coder['metric']['instance']}"
        )
        leaver.kill()
        after = {series: [stayer.url.removeprefix("http://")] for series in before}
        wait_for(lambda: after.items() <= exporters().items(), 90, "every series to move")
        assert since.items() <= firing_since().items()
        assert told(alertname=LOW) == [(LOW, "firing")]

        send_actions(settings, tasks("green", 100, now_ms(), agent="coder"))
        wait_for(lambda: (LOW, "resolved") in told(alertname=LOW), what="the resolution")
        assert told(alertname=LOW) == [(LOW, "firing"), (LOW, "resolved")]
        assert told(tenant="night") == [("FleetpulseMassDormancy", "firing")]


def test_eight_agents_failing_together_are_one_page_that_names_the_error(
    cluster, settings, paging, tmp_path
):
    alertmanager, received = paging
    worker = cluster.worker(grace_seconds=1)

    def send(number, outcome):
        start = now_ms() - (600_000 if outcome == "clean" else 300_000)
        each_agent = (runs(number, start, outcome, gap=3000, agent=f"agent-{n}") for n in range(8))
        send_actions(settings, [action for actions in each_agent for action in actions])

    with running_prometheus(tmp_path, [worker.url], alertmanager=alertmanager) as prom:
        send(40, "clean")
        send(80, "errored")
        theirs = 'ALERTS{alertname=~"FleetpulseAgent(Failing|ErrorRatioHigh)"} offset 20s'
        wait_for(
            lambda: len(prom.query(theirs)) == 16, 90, "the agents' alerts to outlast their wait"
        )
        [page] = received
        assert (page["receiver"], page["status"]) == ("page", "firing")
        [alert] = page["alerts"]
        assert alert["labels"]["severity"] == "critical"
        assert "Their error type is Overloaded." in alert["annotations"]["description"]


CODER, OTHER = {"tenant": "acme", "agent": "coder"}, {"tenant": "acme", "agent": "other"}
ACME = {"tenant": "acme"}


@pytest.mark.parametrize(
    ("cause", "muted", "heard"),
    [
        (("MonitorDown", {}), [("MonitorStalled", {}), ("AgentWScoreLow", CODER)], []),
        (
            ("MonitorStalled", {}),
            [("MassDormancy", ACME), ("AgentDormant", {"tenant": "b", "agent": "c"})],
            [("AgentWScoreLow", CODER)],
        ),
        (
            ("MassDormancy", ACME),
            [("AgentDormant", CODER)],
            [("AgentDormant", {"tenant": "b", "agent": "coder"})],
        ),
        (
            ("WScoreGovernance", CODER),
            [("AgentWScoreLow", CODER)],
            [("AgentWScoreLow", OTHER), ("TenantWScoreLow", ACME)],
        ),
        (("WScoreGovernance", ACME), [("TenantWScoreLow", ACME)], [("AgentWScoreLow", CODER)]),
        (("AgentWScoreLow", CODER), [("AgentChannelLow", CODER)], [("AgentChannelLow", OTHER)]),
        (
            ("TenantOutage", ACME),
            [("AgentFailing", CODER), ("AgentErrorRatioHigh", CODER)],
            [("AgentFailing", {"tenant": "b", "agent": "coder"}), ("RunLooping", CODER)],
        ),
    ],
    ids=["down", "stalled", "mass", "agent-governance", "tenant-governance", "low", "outage"],
)
def test_a_cause_mutes_what_follows_from_it_and_nothing_else(paging, cause, muted, heard):
    alertmanager, _ = paging

    def labelled(alerts):
        return [{"alertname": f"Fleetpulse{name}", **labels} for name, labels in alerts]

    def muted_now():
        held = alerts_held(alertmanager)
        return [each["labels"] for each in held if each["status"]["inhibitedBy"]]

    alerts = [{"labels": labels} for labels in labelled([cause, *muted, *heard])]
    assert alertmanager.request("/api/v2/alerts", alerts)[0] == 200
    wait_for(lambda: all(each in muted_now() for each in labelled(muted)), 10, "the muting")
    assert len(muted_now()) == len(muted)
