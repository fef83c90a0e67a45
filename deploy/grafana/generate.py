"""The three dashboards. `python -m deploy.grafana.generate` writes them to dashboards/.

Of a worker's settings it reads only the page's address.
"""

import json
from pathlib import Path

from deploy.grafana.panels import (
    Json,
    Steps,
    bars,
    dashboard,
    field,
    graph,
    page_link,
    stat,
    table,
    timeline,
    variable,
    words,
)
from deploy.page import page_url
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import format_duration
from fleetpulse.scorers.calibration import HIGH_ERROR_RATIO
from fleetpulse.scorers.catalog import MODELS, Level
from fleetpulse.scorers.wscore.declaration import WEAK_CHANNEL

FOLDER = Path(__file__).with_name("dashboards")

# Grafana escapes a name for a regular expression, and backticks take it as it is, quotes and all.
TENANT = "tenant=~`${tenant:regex}`"
AGENT = TENANT + ", agent=~`${agent:regex}`"
RECENT = TENANT + ', level="recent"'
JOB = 'job="fleetpulse"'
AGENT_LINK = {
    "title": "Open this agent",
    "url": "/d/fleetpulse-agent?var-tenant=${__data.fields.tenant:percentencode}"
    "&var-agent=${__data.fields.agent:percentencode}"
    "&${datasource:queryparam}&${__url_time_range}",
}
ROW_TENANT = {"tenant": "__data.fields.tenant"}
AGENT_ON_PAGE = page_link("Its concerns and traces", **ROW_TENANT, agent="__data.fields.agent")
TENANT_ON_PAGE = page_link("Its tenant's concerns and traces", **ROW_TENANT)
PAGE = page_link("The page")
# A mute with no tenant, or no agent, covers them all.
MUTES_OF_TENANT = "tenant=~`${tenant:regex}|`"
MUTES_OF_AGENT = MUTES_OF_TENANT + ", agent=~`${agent:regex}|`"

DEFAULTS = ScoringSettings()
LOW, RECOVERED, GOVERNANCE = DEFAULTS.w_low, DEFAULTS.w_recovered, DEFAULTS.w_governance_seconds
W_STEPS: Steps = [(None, "red"), (LOW, "orange"), (RECOVERED, "green")]
W = field("none", W_STEPS, min=0, max=1, decimals=2, noValue="–")
CHANNEL = field("none", [(None, "red"), (WEAK_CHANNEL, "green")], min=0, max=1, decimals=2)
SHARE = field("percentunit", min=0, max=1)
ERRORS = field("percentunit", [(None, "text"), (HIGH_ERROR_RATIO, "red")], decimals=0)
SCORE = field("none", min=0, max=100, decimals=0)
ALARM = field(steps=[(None, "green"), (1, "red")])
WARNING = field(steps=[(None, "green"), (1, "orange")])
RATE = field("ops", min=0)

# Each flag with its name and colour, the least urgent first.
TROUBLES = {
    "agent_repeat_blocker": ("Blocked again", "yellow"),
    "agent_tokens_risen": ("Tokens rose", "yellow"),
    "agent_w_declining": ("Declining", "orange"),
    "agent_w_low": ("Low W", "red"),
    "agent_overdue": ("Overdue", "red"),
    "agent_runs_hung": ("Hung", "red"),
    "agent_runs_looping": ("Looping", "red"),
    "agent_failing": ("Failing", "dark-red"),
    "agent_dormant": ("Dormant", "dark-red"),
}
INCIDENTS = (
    "agent_failing",
    "agent_runs_looping",
    "agent_runs_hung",
    "agent_overdue",
    "agent_tokens_risen",
)
STATE = words(("OK", "green"), *TROUBLES.values())


def gauge(name: str, where: str, *by: str) -> str:
    """While a partition moves, two workers may each have a sample; this keeps one."""
    return f"max by ({', '.join(('tenant', *by))}) (fleetpulse_{name}{{{where}}})"


def each_agent(name: str, where: str = TENANT) -> str:
    return gauge(name, where, "agent")


def flag(name: str, where: str = TENANT) -> str:
    """1 or 0 for each agent, though the gauge may count its runs."""
    return f"clamp_max({each_agent(name, where)}, 1)"


def state(where: str) -> str:
    """The rank in `TROUBLES` of each agent's worst, or 0."""
    ranked = [f"{rank} * {flag(name, where)}" for rank, name in enumerate(TROUBLES, 1)]
    return " or ".join([*(f"{each} > 0" for each in reversed(ranked)), ranked[-1]])


def silence(where: str) -> str:
    return f"time() - {each_agent('agent_last_seen_timestamp_seconds', where)}"


def rate(counter: str, by: str = "") -> str:
    total = f"sum by ({by}) " if by else "sum"
    return f"{total}(rate(fleetpulse_{counter}_total[$__rate_interval]))"


def swarm(subject: str, where: str, legend: str = "") -> Json:
    return graph(
        f"Interactions, {DEFAULTS.swarm_days} days",
        "Toxicity is the expected harm of what was accepted. A quality gap below 0 means that "
        "worse work is accepted than rejected.",
        {
            legend + figure.replace("_", " "): gauge(f"{subject}_swarm_{figure}", where)
            for figure in ("toxicity", "quality_gap", "conditional_loss", "incoherence")
        },
        field("none", decimals=2),
    )


def mutes(where: str) -> Json:
    ends = gauge("mute_end_timestamp_seconds", where, "agent", "concern")
    return table(
        "Mutes",
        "Nobody is told about what these cover, though it still shows here. An empty cell "
        "matches anything. Their notes are on the page.",
        {"Ends in": (f"{ends} - time()", field("s"))},
        {"Ends in": False},
        [PAGE],
    )


def tools(where: str) -> Json:
    return table(
        "Tools, worst first",
        "Over all of a tenant's agents. A tool is failing when it errs far more than it used to.",
        {
            "State": (
                gauge("tenant_tool_failing", where, "tool"),
                words(("OK", "green"), ("Failing", "red")),
            ),
            "Errors, lately": (gauge("tenant_tool_error_ratio", where, "tool"), SHARE),
        },
        {"State": True, "Errors, lately": True},
        [TENANT_ON_PAGE],
    )


def with_other_gauges(level: Level, where: str, rows: list[list[Json]]) -> list[list[Json]]:
    """These rows, and then a plain graph for each declared gauge that they do not show."""
    shown, others = json.dumps(rows), []
    for each in (each for of, model in MODELS if of == level for each in model.gauges):
        if f"fleetpulse_{level}_{each.name}{{" not in shown:
            labels = [each.label] if each.label else []
            legend = " ".join(f"{{{{{label}}}}}" for label in ("tenant", *labels))
            query = {legend: gauge(f"{level}_{each.name}", where, *labels)}
            title = each.name.replace("_", " ").capitalize()
            others.append(graph(title, each.help, query, field()))
    return rows + [others[start : start + 3] for start in range(0, len(others), 3)]


CLOCK_AGE = "time() - max by (partition) (fleetpulse_clock_timestamp_seconds)"
DELAY = field("s", [(None, "green"), (60, "orange"), (300, "red")], decimals=0)
MONITOR_DELAY = stat(
    "Monitor's delay",
    "How far the slowest partition's clock is behind. While it grows, all else here is stale.",
    f"max({CLOCK_AGE})",
    DELAY | {"noValue": "Blind"},
)


def fleet(page: str) -> Json:
    def count(title: str, text: str, name: str, shown: Json) -> Json:
        return stat(title, text, f"sum({each_agent(name)})", shown)

    serving = gauge("partition_agents", TENANT, "partition")
    blocked = f"{DEFAULTS.repeat_blocker_blocks} or more in {DEFAULTS.repeat_blocker_days} days."
    week = TENANT + ', window="7d"'
    headlines = [
        stat("Agents", "Retired ones aside.", f"sum({serving})", field()),
        count("Dormant", "Silent for longer than their limit.", "agent_dormant", ALARM),
        count(
            "Low W", f"W fell below {LOW}, and has not reached {RECOVERED}.", "agent_w_low", ALARM
        ),
        count("Declining", "Doing worse than their own past.", "agent_w_declining", WARNING),
        count(
            "Blocked again",
            blocked,
            "agent_repeat_blocker",
            WARNING,
        ),
        MONITOR_DELAY,
    ]
    outages = gauge("tenant_outage", TENANT)
    broken = gauge("tenant_tool_failing", TENANT, "tool")
    # An agent that names no run, or has no schedule, has no series for these.
    alarm, warning = ({**shown, "noValue": "0"} for shown in (ALARM, WARNING))
    incidents = [
        stat("Outages", "Tenants in which many agents fail at once.", f"sum({outages})", alarm),
        count("Failing", "Agents that crash far more than they used to.", "agent_failing", alarm),
        count("Looping runs", "They repeat the same calls.", "agent_runs_looping", alarm),
        count("Hung runs", "No step for the silence limit.", "agent_runs_hung", alarm),
        count("Overdue", "Idle agents that missed their start.", "agent_overdue", alarm),
        stat("Failing tools", "Over all of a tenant's agents.", f"sum({broken})", alarm),
        count("Tokens rose", "Their runs take far more.", "agent_tokens_risen", warning),
        stat("Mutes", "Those that hold now, in any tenant.", "max(fleetpulse_mutes)", field()),
    ]
    history = timeline(
        "Incidents",
        "When each was open. With none, it is empty.",
        {
            "{{tenant}}: outage": f"{outages} > 0",
            "{{tenant}}: tool {{tool}} failing": f"{broken} > 0",
            **{
                "{{tenant}}/{{agent}}: " + TROUBLES[name][0].lower(): f"{flag(name)} > 0"
                for name in INCIDENTS
            },
        },
        words(("", "transparent"), ("open", "red")),
    )
    tool_errors = gauge("tenant_tool_error_ratio", TENANT, "tool")
    causes = [
        graph(
            "Crashes",
            "The ten agents whose recent runs errored most.",
            {"{{tenant}}/{{agent}}": f"topk(10, {each_agent('agent_crash_ratio', RECENT)})"},
            SHARE,
        ),
        graph(
            "Tool errors",
            "The ten tools whose recent calls failed most.",
            {"{{tenant}}: {{tool}}": f"topk(10, {tool_errors})"},
            SHARE,
        ),
        graph(
            "Tokens a run",
            "The ten agents whose recent runs took most.",
            {"{{tenant}}/{{agent}}": f"topk(10, {each_agent('agent_run_tokens', RECENT)})"},
            field(min=0),
        ),
    ]
    agents = table(
        "Agents, worst first",
        "By state, then by W. Click one to open it. W is missing while it is provisional.",
        {
            "State": (state(TENANT), STATE),
            "W": (each_agent("agent_w_score"), W),
            "Low for": (each_agent("agent_w_below_seconds"), field("s")),
            "Silent for": (silence(TENANT), field("s")),
            "Dispatches, 7d": (each_agent("agent_dispatches", week), field()),
            "Errored, 7d": (each_agent("agent_error_ratio", week), ERRORS),
            "Crashes, lately": (each_agent("agent_crash_ratio", RECENT), ERRORS),
            "Tokens a run": (each_agent("agent_run_tokens", RECENT), field()),
            "Relevance": (each_agent("agent_relevance_score"), SCORE),
        },
        {"State": True, "W": False},
        [AGENT_LINK, AGENT_ON_PAGE],
        height=12,
    )
    trends = [
        graph(
            "Lowest W",
            "The ten lowest at each moment.",
            {"{{tenant}}/{{agent}}": f"bottomk(10, {each_agent('agent_w_score')})"},
            W,
        ),
        graph(
            "Tenants' W",
            "The mean W of each tenant's agents.",
            {"{{tenant}}": gauge("tenant_w_score", TENANT)},
            W,
        ),
        graph(
            "Agents in trouble",
            "Many going dormant at once points to a shared cause.",
            {title: f"sum({flag(name)})" for name, (title, _) in TROUBLES.items()},
            field(min=0, decimals=0),
        ),
    ]
    phase = gauge("tenant_lifecycle_phase", TENANT, "phase")
    dimensions = gauge("tenant_efs_dimension_score", TENANT, "dimension")
    projects = [
        timeline(
            "Lifecycle phase",
            "The confirmed phase of each tenant's project.",
            {"{{tenant}}: {{phase}}": f"{phase} == 1"},
            words(("", "transparent"), (" ", "blue")),
        ),
        bars(
            "Ecosystem fitness",
            "The whole, then its dimensions.",
            {
                "{{tenant}}": gauge("tenant_efs_score", TENANT),
                "{{tenant}}: {{dimension}}": dimensions,
            },
            SCORE,
        ),
        swarm("tenant", TENANT, "{{tenant}}: "),
    ]
    return dashboard(
        "fleet",
        "Which agents need attention.",
        [variable("tenant", "fleetpulse_partition_agents", many=True)],
        with_other_gauges(
            "tenant",
            TENANT,
            [
                headlines,
                incidents,
                [agents],
                [history],
                causes,
                [tools(TENANT), mutes(MUTES_OF_TENANT)],
                trends,
                projects,
            ],
        ),
        page,
        PAGE,
    )


def agent(page: str) -> Json:
    def own(name: str, *by: str) -> str:
        return gauge(f"agent_{name}", AGENT, *by)

    headlines = [
        stat("State", "The worst that is true of it.", state(AGENT), STATE),
        stat("W", "Missing while there is too little evidence.", own("w_score"), W),
        stat(
            "Low for",
            f"Time below {LOW} in this episode. {format_duration(GOVERNANCE)} call for a review.",
            own("w_below_seconds"),
            field("s", [(None, "green"), (1, "orange"), (GOVERNANCE, "red")]),
        ),
        stat("Silent for", "An idle agent may be silent for ever.", silence(AGENT), field("s")),
        stat("Relevance", "RS, from 0 to 100.", own("relevance_score"), SCORE),
        stat(
            "Predictions",
            "The way that its prediction errors are going.",
            own("mismatch_trajectory", "state") + " == 1",
            field(),
            label="state",
        ),
    ]
    w = [
        graph(
            "W", f"An episode starts below {LOW} and ends at {RECOVERED}.", {"W": own("w_score")}, W
        ),
        graph(
            "Channels of W",
            "The lowest says where to look. Only those with enough actions are shown.",
            {"{{channel}}": own("w_channel_score", "channel")},
            CHANNEL,
        ),
    ]
    troubles = timeline(
        "Troubles",
        "When each condition held.",
        {title: flag(name, AGENT) for name, (title, _) in reversed(TROUBLES.items())},
        words(("no", "green"), ("yes", "red")),
    )
    runs = [
        graph(
            "Runs",
            "Those that are open, and how many of them are stuck.",
            {name: own(f"runs_{name}") for name in ("open", "looping", "hung")},
            field(min=0, decimals=0),
        ),
        graph(
            "Crashes",
            "The share of runs that error, lately and as a rule.",
            {"{{level}}": own("crash_ratio", "level")},
            SHARE,
        ),
        graph(
            "Tokens a run",
            "A typical run's, lately and as a rule.",
            {"{{level}}": own("run_tokens", "level")},
            field(min=0),
        ),
    ]
    dispatches = [
        graph(
            "Dispatch outcomes",
            "Clean ones are a share of those that did not error; errored ones, of all.",
            {
                "clean, {{window}}": own("calibration_ratio", "window"),
                "errored, {{window}}": own("error_ratio", "window"),
            },
            SHARE,
        ),
        graph(
            "Dispatches",
            "The evidence behind the outcomes.",
            {"{{window}}": own("dispatches", "window")},
            field(min=0),
        ),
    ]
    behaviour = [
        swarm("agent", AGENT),
        graph(
            "Gain bias",
            "Above 0 it moves its beliefs further than it should; below 0, not far enough.",
            {"bias": own("gain_bias")},
            field("none", decimals=2),
        ),
    ]
    return dashboard(
        "agent",
        "One agent, and why it scores as it does.",
        [
            variable("tenant", "fleetpulse_agent_dormant", many=False),
            variable("agent", f"fleetpulse_agent_dormant{{{TENANT}}}", many=False),
        ],
        with_other_gauges(
            "agent",
            AGENT,
            [
                headlines,
                w,
                [troubles],
                runs,
                [tools(TENANT), mutes(MUTES_OF_AGENT)],
                dispatches,
                behaviour,
            ],
        ),
        page,
        page_link("This agent on the page", tenant="tenant", agent="agent"),
    )


def processor(page: str) -> Json:
    def by_worker(title: str, text: str, expr: str, unit: str) -> Json:
        return graph(title, text, {"{{instance}}": expr}, field(unit, min=0))

    lag = "max by (topic, partition) (fleetpulse_consumer_lag_records)"
    scored, refused = rate("actions"), rate("actions_refused")
    headlines = [
        stat(
            "Workers up",
            "Those that Prometheus can scrape.",
            f"sum(up{{{JOB}}})",
            field(steps=[(None, "red"), (1, "green")], noValue="0"),
        ),
        stat(
            "Not ready",
            "Workers that are loading state, or have lost the broker.",
            "sum(1 - fleetpulse_worker_ready)",
            WARNING,
        ),
        stat(
            "Unheld partitions",
            "No worker that is scraped has them, so their agents go unwatched.",
            f"max(fleetpulse_partitions) - (count({CLOCK_AGE}) or vector(0))",
            ALARM,
        ),
        MONITOR_DELAY,
        stat("Lag", "Offsets not yet applied.", f"sum({lag})", field()),
        stat("Actions", "Scored each second.", scored, RATE),
        stat(
            "Refused",
            "Of all actions. `fleetpulse tail --dead-letters` says why.",
            f"{refused} / clamp_min({scored} + {refused}, 1e-9)",
            field("percentunit", [(None, "green"), (0.01, "red")], decimals=1),
        ),
        stat(
            "Agents not exported",
            "Past `max_exported_agents`. They are scored, but have no series of their own.",
            'sum(fleetpulse_unexported_agents{series="scores"})',
            WARNING,
        ),
    ]
    keeping_up = [
        graph(
            "Delay by partition",
            "A clock stands still while its partition lags or the broker is away.",
            {"{{partition}}": CLOCK_AGE},
            DELAY,
        ),
        graph(
            "Lag by partition",
            "If all grow, add workers. If one does, look for a very busy agent.",
            {"{{topic}} {{partition}}": lag},
            field(min=0),
        ),
    ]
    flow = [
        graph("Actions", "Scored, by kind.", {"{{kind}}": rate("actions", "kind")}, RATE),
        graph(
            "Not scored",
            "Refusals by reason, and repeats of an id, which are harmless.",
            {
                "{{reason}}": rate("actions_refused", "reason"),
                "duplicate": rate("actions_duplicate"),
            },
            RATE,
        ),
        graph("Transitions", "Raised, by type.", {"{{type}}": rate("transitions", "type")}, RATE),
    ]
    workers = [
        by_worker(
            "Partitions",
            "Held by each worker. Lines that keep crossing mean rebalances.",
            "count by (instance) (fleetpulse_clock_timestamp_seconds)",
            "short",
        ),
        by_worker(
            "CPU",
            "A worker scores on one core, so near 100% it is time for another.",
            f"rate(process_cpu_seconds_total{{{JOB}}}[$__rate_interval])",
            "percentunit",
        ),
        by_worker(
            "Memory",
            "It grows with the agents that a worker holds.",
            f"process_resident_memory_bytes{{{JOB}}}",
            "bytes",
        ),
        by_worker(
            "Scrape time",
            "A scrape that times out loses all of that worker's series.",
            f"scrape_duration_seconds{{{JOB}}}",
            "s",
        ),
    ]
    return dashboard(
        "processor",
        "Whether the monitor can be trusted.",
        [],
        [headlines, keeping_up, flow, workers],
        page,
        PAGE,
    )


def files(settings: Settings) -> dict[str, str]:
    boards = {build.__name__: build(page_url(settings)) for build in (fleet, agent, processor)}
    return {f"{name}.json": json.dumps(board, indent=2) + "\n" for name, board in boards.items()}


if __name__ == "__main__":
    for file_name, content in files(load_settings()).items():
        (FOLDER / file_name).write_text(content)
