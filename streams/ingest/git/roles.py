"""What a file is for, judged by its path."""

import re
from functools import lru_cache

_PATTERNS = {
    "test": r"/(tests?|specs?|__tests__|e2e)/|/test_|[._-](test|spec)s?\.\w+$|(?-i:Tests?)\.\w+$",
    "docs": r"/(docs?|documentation)/|\.(md|mdx|rst|adoc)$|^/readme[^/]*$",
    "readme": r"^/(\.github/)?readme(\.\w+)?$",
    "ci": r"""^/(\.github/workflows/[^/]+\.ya?ml|\.(forgejo|gitea)/workflows/.+|jenkinsfile
        |\.(gitlab-ci|travis|drone|woodpecker|cirrus)\.ya?ml|\.(ci|circleci|buildkite|woodpecker)/.+
        |(azure|bitbucket)-pipelines\.yml|cloudbuild\.ya?ml|\.?appveyor\.yml)$""",
    "script": r"^/(scripts?|ci)/[^/]+$",
    "dependencies": r"""/(package(-lock)?\.json|pnpm-lock\.yaml|[^/]+\.lock|pyproject\.toml
        |requirements[^/]*\.(txt|in)|setup\.(py|cfg)|pipfile|go\.(mod|sum)|cargo\.toml|gemfile
        |pom\.xml|build\.gradle(\.kts)?|composer\.json|mix\.exs|[^/]+\.csproj)$""",
    "lint": r"^/(\.pre-commit-config\.yaml|\.husky/pre-commit|lefthook\.ya?ml)$",
    "deploy": r"""/(dockerfile[^/]*|(docker-)?compose[^/]*\.ya?ml|procfile|fly\.toml|vercel\.json
        |netlify\.toml|serverless\.ya?ml|chart\.yaml|[^/]+\.tf)$
        |/(deploy|deployments?|k8s|kubernetes|helm|ansible)/""",
    "infrastructure": r"\.tf$|/(terraform|pulumi|cloudformation|k8s|kubernetes|helm|infra)/",
    "monitoring": r"""prometheus|grafana|alertmanager|datadog|sentry|newrelic|opentelemetry
        |/monitoring/|/alerts?\.ya?ml$""",
    "security": r"codeql|/\.snyk$|trivy|semgrep|gitleaks",
    "staging": r"[/._-](staging|stage|preprod|uat)([/_-]|\.(ya?ml|json|toml|env|tfvars)$|$)",
    "runbook": r"runbook|on-?call|post-?mortem|/incidents?[/.-]",
    "load_test": r"(load|stress)[-_]?tests?|locustfile|/k6/|gatling|\.jmx$",
    "autoscaling": r"[/._-]hpa[/._-]|autoscal|/keda|load-?balancer",
    "capacity": r"(capacity|scaling|sizing)[^/]*\.(md|rst|adoc)$",
    "end_of_life": r"^/(docs?/)?(eol|end[-_]of[-_]life|sunset)(\.(md|rst|txt))?$",
    "deprecated": r"^/deprecated(\.(md|rst|txt))?$",
}
_ROLES = {role: re.compile(source, re.I | re.X) for role, source in _PATTERNS.items()}
_NOT_OURS = re.compile(r"/(node_modules|vendor|third_party|\.venv|\.agents)/")


@lru_cache(maxsize=2**18)
def roles_of(path: str) -> frozenset[str]:
    """Empty for ordinary source code."""
    rooted = f"/{path}"
    if _NOT_OURS.search(rooted):
        return frozenset({"foreign"})
    roles = frozenset(role for role, pattern in _ROLES.items() if pattern.search(rooted))
    # A Dockerfile among the tests' fixtures deploys nothing.
    return roles & {"test", "load_test"} if "test" in roles and "ci" not in roles else roles
