"""Which phases are ruled out for a repository, whatever their signals say.

Many signals hold trivially of the wrong project. A dead one has stable docs and rare features;
a new one has only new contributors; one in production has full CI. Those must not count.
"""

from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.ingest.git.facts import HALF_YEAR, MONTH, QUARTER, Facts, Signal, in_days

# A folder named `deploy`, published docs and published test results ship nothing.
_DEPLOY_STEPS = (
    r"(?<!gh-)deploy(?![/.]|-pages| docs)|kubectl apply|helm upgrade|terraform apply|docker push"
    r"|(?:npm|pnpm|yarn|cargo|poetry|uv|pypi)[ -]publish|twine upload|goreleaser"
)


def abandoned(f: Facts) -> Signal:
    """No work for half a year, or for a quarter and longer than it was worked on."""
    gone = f.silence > HALF_YEAR or f.silence > max(QUARTER, f.age - f.silence)
    return Signal(gone, f"nobody has worked on it for {in_days(f.silence)}")


def deploys(f: Facts) -> Signal:
    return f.ci_runs(_DEPLOY_STEPS)


def releases(f: Facts) -> Signal:
    versions = [tag for tag in f.tags if any(map(str.isdigit, tag.name))]
    ages = [age for tag in versions if (age := f.days_since(tag.time)) < QUARTER + 7]
    regular = len(ages) >= 3 and max(ages) - min(ages) >= MONTH
    return Signal(regular, f"{counted(len(ages), 'version tag')} in about 3 months")


def ruled_out(f: Facts) -> dict[str, str]:
    """The phases whose signals do not count, each with the reason."""
    rate = f.weekly_commits(QUARTER)
    gone = abandoned(f)
    past_its_start = f.age >= HALF_YEAR or (f.age >= MONTH and len(f.work) >= 100)
    quiet = Signal(f.age >= HALF_YEAR and rate < 2, f"it has only {rate:.1f} commits a week")
    barely_begun = Signal(len(f.work) < 20, f"it has only {counted(len(f.work), 'commit')}")
    shipping = Signal(
        bool(deploys(f) and (releases(f) or f.files("deploy")))
        or bool(releases(f) and f.files("deploy")),
        "it already ships",
    )

    def younger_than(days: int) -> Signal:
        return Signal(f.age < days, f"it is {in_days(f.age)} old")

    exclusions = {
        "genesis": [gone, Signal(past_its_start, "it is past its start")],
        "active_build": [gone, quiet, barely_begun],
        "stabilization": [gone, quiet, younger_than(MONTH), barely_begun, shipping],
        "production": [gone, barely_begun],
        "maintenance": [
            gone,
            younger_than(HALF_YEAR),
            Signal(rate >= 5, f"it has {rate:.1f} commits a week"),
        ],
        "scaling": [gone, quiet, younger_than(QUARTER)],
    }
    return {
        phase: next(filter(None, signals)).evidence
        for phase, signals in exclusions.items()
        if any(signals)
    }
