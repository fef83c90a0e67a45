"""Each phase's signals, as far as git shows them."""

import re
from collections.abc import Callable

from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.ingest.git.exclusions import abandoned, deploys, releases
from fleetpulse.streams.ingest.git.facts import (
    HALF_YEAR,
    MONTH,
    QUARTER,
    YEAR,
    Facts,
    Signal,
    in_days,
    some,
)

Signals = dict[str, Signal]

NOT_IN_GIT = {"wontfix_rising": "issues are not kept in git"}

_TESTS = r"tests?|pytest|tox|nox|jest|vitest|rspec|ctest"
_LINTERS = r"lint|ruff|flake8|pylint|eslint|biome|clippy|rubocop|pre-commit|vet|checkstyle"
_MORE_CHECKS = r"mypy|pyright|tsc|typecheck|coverage|cov|codecov|matrix|build|e2e"
_SCANNERS = r"codeql|snyk|trivy|semgrep|gitleaks|bandit|grype|govulncheck|(?:npm|pip|cargo).audit"
_THIS = r"\bthis (?:project|repo|repository|package|library|tool|service) (?:is|has been) (?:now )?"
_BANNER = r"^\W*(?:{})\W*$|^\W*(?:{})[:!.\]]"


def genesis(f: Facts) -> Signals:
    tests, ci, docs = f.files("test"), f.files("ci"), len(f.tree.having("docs"))
    people, branches = len(f.first_commits), f.side_branches(HALF_YEAR)
    return {
        "few_files": Signal(f.tree.size < 50, counted(f.tree.size, "file")),
        "no_tests": Signal(not tests, tests.evidence),
        "few_commits": Signal(len(f.work) < 20, counted(len(f.work), "commit")),
        "one_contributor": Signal(people <= 1, counted(people, "contributor")),
        "no_ci": Signal(not ci, ci.evidence),
        "minimal_docs": Signal(docs < 3, counted(docs, "page")),
        "one_branch": Signal(not branches, some(branches) or "no side branch"),
        "young": Signal(f.age < MONTH, f"{in_days(f.age)} old"),
    }


def active_build(f: Facts) -> Signals:
    rate, branches = f.weekly_commits(MONTH), f.side_branches(MONTH)
    files = f.daily(sum(len(commit.added) for commit in f.recent_work(MONTH)), MONTH)
    merges, people, ci = 7 * f.daily(f.merges(MONTH), MONTH), f.newcomers(MONTH), f.files("ci")
    tests, features = f.touching("test"), f.count("feature")
    return {
        "high_commit_rate": Signal(rate > 25, f"{rate:.1f} a week in 30 days"),
        "mostly_features": f.share(["feature"], 0.5),
        "many_new_files": Signal(files > 3, f"{files:.1f} a day in 30 days"),
        "feature_branches": Signal(len(branches) > 3, f"{len(branches):,} in 30 days"),
        "new_contributors": Signal(people > 0, f"{people:,} in 30 days"),
        "tests_lag_features": Signal(tests < features, _tests_and_features(f)),
        "basic_ci": Signal(False, "CI also deploys") if deploys(f) else ci,
        "frequent_merges": Signal(merges > 3, f"{merges:.1f} a week in 30 days"),
    }


def stabilization(f: Facts) -> Signals:
    merges, earlier_merges = f.merges(MONTH), f.merges(MONTH, before=MONTH)
    features, earlier = f.count("feature", MONTH), f.count("feature", MONTH, before=MONTH)
    checks = [f.ci_runs(pattern) for pattern in (_TESTS, _LINTERS, _MORE_CHECKS)]
    pages = f.added("docs")
    months = sum(f.count("dependencies", MONTH, before) > 0 for before in (0, MONTH, 2 * MONTH))
    return {
        "refactors_and_fixes": f.share(["refactor", "fix"], 0.3),
        "tests_outpace_features": Signal(
            f.touching("test") > f.count("feature"), _tests_and_features(f)
        ),
        "reviews_rising": Signal(
            merges > max(2, earlier_merges),
            f"{merges:,} merges in 30 days, {earlier_merges:,} before",
        ),
        "lint_enforced": f.files("lint") or f.ci_runs(_LINTERS),
        "docs_growing": Signal(bool(pages), f"{counted(len(pages), 'new page')} in 90 days"),
        "full_ci": Signal(all(checks), f"{sum(map(bool, checks))} of tests, lint, other checks"),
        "features_slowing": Signal(
            features < 0.75 * earlier, f"{features:,} in 30 days, {earlier:,} before"
        ),
        "regular_dependency_updates": Signal(months > 1, f"in {months} of the last 3 months"),
    }


def production(f: Facts) -> Signals:
    hotfixes = [name for name in f.side_branches(HALF_YEAR) if re.search("hot-?fix", name, re.I)]
    return {
        "deploy_config": f.files("deploy"),
        "monitoring": f.files("monitoring"),
        "hotfix_branches": Signal(True, some(hotfixes)) if hotfixes else f.subjects("hot-?fix", 1),
        "regular_releases": releases(f),
        "ci_deploys": deploys(f),
        "security_scans": f.files("security") or f.ci_runs(_SCANNERS),
        "staged_environments": f.files("staging") or f.ci_runs("staging|preprod|canary"),
        "runbooks": f.files("runbook"),
    }


def maintenance(f: Facts) -> Signals:
    rate, features, people = f.weekly_commits(QUARTER), f.count("feature"), f.newcomers(QUARTER)
    return {
        "low_commit_rate": Signal(rate < 2, f"{rate:.1f} a week in 90 days"),
        "mostly_fixes": f.share(["fix"], 0.6),
        "mostly_dependency_updates": f.share(["dependencies"], 0.5, bots=True),
        "rare_features": Signal(features < 3, f"{features:,} in 90 days"),
        "contributors_flat": Signal(people < 2, f"{people:,} new in 90 days"),
        "old": Signal(f.age > YEAR, f"{in_days(f.age)} old"),
        "docs_stable": _stable(f, "docs"),
        "ci_stable": _stable(f, "ci"),
    }


def scaling(f: Facts) -> Signals:
    return {
        "performance_changes": f.subjects(r"perf|performance|optimi[sz]\w+|latency|speed up", 3),
        "infrastructure_added": _growing(f, "infrastructure"),
        "load_tests": f.files("load_test"),
        "database_tuning": f.subjects(r"indexes|db index|slow quer\w+|shard\w*|replicas?|n\+1", 2),
        "monitoring_growing": _growing(f, "monitoring"),
        "horizontal_scaling": f.files("autoscaling"),
        "cost_tuning": f.subjects(r"costs?|spot instances?|right-?siz\w+", 2),
        "capacity_docs": f.files("capacity"),
    }


def sunset(f: Facts) -> Signals:
    gone, silence = abandoned(f), f"last worked on {in_days(f.silence)} ago"
    updates = sum("dependencies" in commit.roles for commit in f.recent(YEAR))
    stale = bool(f.files("dependencies")) and not updates
    removed = not f.files("ci") and f.touching("ci", YEAR) > 0
    return {
        "no_recent_commits": Signal(f.silence > 60, silence),
        "deprecation_markers": f.files("deprecated")
        or f.readme_says(_notice("deprecated|unmaintained|obsolete|no longer maintained")),
        "archived": f.readme_says(_notice("archived"))
        or Signal(f.silence > YEAR, f"no notice; {silence}"),
        "stale_dependencies": gone or Signal(stale, f"{counted(updates, 'update')} in a year"),
        "end_of_life_docs": f.files("end_of_life")
        or f.readme_says(_notice("end[- ]of[- ]life|discontinued|sunset|retired|shut down")),
        "ci_off": gone or Signal(removed, "CI was removed" if removed else "CI was not removed"),
        "no_active_contributors": Signal(f.silence > QUARTER, silence),
    }


def _tests_and_features(f: Facts) -> str:
    return f"tests in {counted(f.touching('test'), 'commit')}, features in {f.count('feature'):,}"


def _stable(f: Facts, role: str) -> Signal:
    changes = f.touching(role)
    return f.files(role) and Signal(changes < 3, f"{counted(changes, 'change')} in 90 days")


def _growing(f: Facts, role: str) -> Signal:
    added = f.added(role)
    return Signal(bool(added), f"new: {some(added)}" if added else "no new file in 90 days")


def _notice(words: str) -> str:
    """Matches the words as a banner or about the project, and not about one of its options."""
    return rf"{_THIS}(?:{words})|{_BANNER.format(words, words)}"


PHASES: dict[str, Callable[[Facts], Signals]] = {
    phase.__name__: phase
    for phase in (genesis, active_build, stabilization, production, maintenance, scaling, sunset)
}
