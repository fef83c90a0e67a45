import json
import subprocess
import sys

import pytest

from fleetpulse.schemas.vocabulary import PHASE_SIGNALS
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.ingest.git.commits import Commit
from fleetpulse.streams.ingest.git.signals import NOT_IN_GIT
from tests.support.repositories import CHECKS, CI, NOW, Past, git


@pytest.fixture
def scan(tmp_path, capsys):
    def scan(repo, *flags, days_ago=0):
        repo = repo.write(tmp_path / "repo") if isinstance(repo, Past) else repo
        assert run(["scan", str(repo), "--at", str(NOW - days_ago * 86400), *flags]) == 0
        out, evidence = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()], evidence

    return scan


def young(days=3):
    past = Past()
    for n in range(5):
        past.commit(days - n / 2, "wip", {f"m{n}.py": "x", "README.md": "# New"})
    return past


def stabilizing():
    past = Past().build(120, 70)
    for day in range(49, 0, -1):
        for subject in ("Simplify parsing", "Handle empty input"):
            text = f"{day}{subject}"
            past.commit(day, subject, {"app/a.py": text, "tests/a.py": text, f"docs/{day}.md": "x"})
    return past


def left_to_bots():
    past = Past().build(900, 30).ship(860, 500)
    for day in range(490, 0, -7):
        past.commit(day, "Bump a from 1 to 2", {"requirements.txt": f"{day}"}, "dependabot[bot]")
    return past


@pytest.mark.parametrize(
    ("past", "verdict"),
    [
        (young, "genesis"),
        (lambda: Past().build(60, 60), "active_build"),
        (stabilizing, "stabilization"),
        (lambda: Past().build(500, 30).ship(400, 0), "production"),
        (lambda: Past().build(900, 30).ship(860, 500).maintain(490, 0), "maintenance"),
        (lambda: young(800).maintain(700, 0), "maintenance"),
        (lambda: Past().build(900, 30).ship(860, 500), "sunset"),
        (lambda: young(800), "sunset"),
        (left_to_bots, "sunset"),
        (lambda: young(120), "mixed, led by sunset"),
        (lambda: Past().build(900, 30).maintain(800, 200), "mixed, led by sunset"),
    ],
)
def test_the_phase_is_sensible(scan, past, verdict):
    _, evidence = scan(past())
    assert f"Phase: {verdict} (" in evidence


def test_every_signal_is_shown_or_said_to_be_unseen(scan):
    [action], evidence = scan(young(), "--tenant", "acme")
    names = {name for signals in PHASE_SIGNALS.values() for name in signals}
    assert action["signals"].keys() == names - NOT_IN_GIT.keys()
    assert action["tenant"] == "acme"
    assert all(name in evidence for name in names)


def test_history_is_what_each_month_would_have_seen(scan, tmp_path, capsys):
    past = Past().build(1500, 100).ship(1390, 1000).maintain(990, 450)
    actions, evidence = scan(past, "--history")
    for action in actions[::9]:
        assert scan(tmp_path / "repo", "--at", action["time"])[0] == [action]

    (tmp_path / "twice").write_text("".join(json.dumps(a) + "\n" for a in actions * 2))
    assert run(["score", str(tmp_path / "twice"), "--json"]) == 0
    changes = json.loads(capsys.readouterr().out)["tenants"]["default"]["lifecycle"]["history"]
    assert [c["to"] for c in changes][-4:] == [
        "active_build",
        "production",
        "maintenance",
        "sunset",
    ]
    assert all(change["time"][:10] in evidence for change in changes)


def test_git_is_called_as_often_for_years_as_for_a_day(scan, tmp_path, monkeypatch):
    repo, calls, real = young(900).maintain(800, 0).write(tmp_path / "r"), [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: calls.append(a) or real(*a, **k))
    scan(repo)
    once = len(calls)
    assert len(scan(repo, "--history")[0]) > 25
    assert len(calls) == 2 * once


def test_a_branch_counts_from_its_merge(scan, tmp_path):
    past = Past()
    side = past.commit(9, "ci", {CI: CHECKS}, "Bo", "hotfix/x", parent=past.commit(10, "start"))
    past.commit(2, "Merge branch 'hotfix/x'", {CI: CHECKS}, merge=side)
    [after], evidence = scan(past)
    [before], _ = scan(tmp_path / "repo", days_ago=5)
    for name in ("no_ci", "one_contributor"):
        assert (before["signals"][name], after["signals"][name]) == (1, 0)
    assert "hotfix/x" in evidence


def test_mailmaps_and_bots_add_no_contributor(scan):
    past = young()
    past.commit(0.5, "map", {".mailmap": "Ada <ada@example.com> <al@example.com>"}, by="AL")
    past.commit(0.4, "Update a", by="renovate[bot]")
    assert scan(past)[0][0]["signals"]["one_contributor"] == 1


@pytest.mark.parametrize(
    ("readme", "holds"),
    [
        ("> **DEPRECATED**: use b", 1),
        ("This project is no longer maintained.", 1),
        ("--old is deprecated.", 0),
    ],
)
def test_a_deprecation_is_of_the_project(scan, readme, holds):
    past = young()
    past.commit(0, "note", {"README.md": f"# App\n\n{readme}\n"})
    assert scan(past)[0][0]["signals"]["deprecation_markers"] == holds


@pytest.mark.parametrize(
    ("subject", "path", "kind"),
    [
        ("feat: fix-it mode", "a.py", "feature"),
        ("Add a crash reporter", "a.py", "feature"),
        ("Login was broken on Safari", "a.py", "fix"),
        ("Fix a typo", "README.md", "docs"),
        ("weekly", "package-lock.json", "dependencies"),
        ("画面", "new.py", "feature"),
        ("prefix the names", "a.py", "other"),
    ],
)
def test_kinds_need_no_convention(subject, path, kind):
    added = [path] if path == "new.py" else []
    assert Commit("1", [], 0, "Ada", "", subject, [path], added).kind == kind


def test_odd_names_stay_text(scan):
    past = young()
    past.commit(0, "x\x1b[2J", {r'"deploy/\033[2J\n\t\377 é"': "x", ":odd": "x"})
    _, evidence = scan(past, "--history")
    assert r"deploy/\x1b[2J\n\t" in evidence and "\x1b" not in evidence


def test_a_terminal_gets_the_evidence(tmp_path, capsys, monkeypatch):
    repo = str(young().write(tmp_path / "repo"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["scan", repo]) == 0
    out, err = capsys.readouterr()
    assert "Phase:" in out and '"kind"' not in out and not err
    assert run(["scan", repo, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["kind"] == "signals"


def test_darwin_activity_and_journals(scan, tmp_path):
    table = [
        "| Date | Agent | Action | Files/Scope | Outcome |",
        r"| 2026-05-20 | Builder | Parse a \| b | app/ | Error handling added |",
        "| 2026-05-21 | **Radar** | Tests | tests/ | ❌ Failed |",
        "| 2026-13-01 | Radar | Tests | tests/ | Done |",
        "| 2026-07-01 | Radar | Later | tests/ | Done |",
    ]
    past = young()
    journal = "## 2026-05-22 - Learnt\nsecret-text"
    past.commit(0, "log", {".agents/PROJECT.md": "\n".join(table), ".agents/builder.md": journal})
    (*activity, _), evidence = scan(past)
    assert [(a["kind"], a["agent"], a.get("outcome")) for a in activity] == [
        ("dispatch", "Builder", "clean"),
        ("dispatch", "Radar", "errored"),
        ("journal", "Builder", None),
    ]
    assert "refused: .agents/PROJECT.md:4" in evidence
    assert "secret-text" not in evidence + json.dumps(activity)

    git(tmp_path, "clone", "repo", "copy")
    table.insert(1, "| 2026-05-23 | Scout | Look | app/ | Blocked: no token |")
    (tmp_path / "copy/.agents/PROJECT.md").write_text("\n".join(table))
    (*same, new, _), _ = scan(tmp_path / "copy/.agents")
    assert (same, new["outcome"]) == (activity, "blocked")


def test_what_cannot_be_scanned_gets_one_sentence(tmp_path, capsys, monkeypatch):
    def refusal(name, *flags):
        assert run(["scan", str(tmp_path / name), *flags]) == 1
        out, err = capsys.readouterr()
        assert not out and err.count("\n") == 1
        return err

    repo = young().write(tmp_path / "repo")
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    git(tmp_path, "init", "empty")
    assert "git fetch --unshallow" in refusal("shallow")
    assert "no commits" in refusal("empty")
    assert "no commits yet" in refusal("repo", "--at", "2001-01-01T00:00:00Z")
    assert "not a git repository" in refusal(".")
    assert "not a folder" in refusal("nothing")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs git" in refusal("repo")


def test_the_repository_cannot_name_a_program_to_run(scan, tmp_path, capsys):
    program, trace = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\ntouch '{trace}'\nexit 1\n")
    program.chmod(0o755)
    repo = young().write(tmp_path / "repo")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--bare", "--filter=blob:none", repo.as_uri(), "partial")
    git(tmp_path, "clone", "repo", "full")
    full, partial = tmp_path / "full", tmp_path / "partial"
    signature = b"\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n"
    signed = git(full, "cat-file", "commit", "HEAD").replace(b"\n\n", signature, 1)
    commit = git(full, "hash-object", "-w", "-t", "commit", "--stdin", data=signed)
    git(full, "update-ref", "HEAD", commit.strip())
    (full / ".gitattributes").write_text("* diff=x filter=x")
    keys = "core.fsmonitor core.pager gpg.program diff.external diff.x.textconv filter.x.clean"
    for folder in (full, partial):
        git(folder, "config", "log.showSignature", "true")
        git(folder, "config", "protocol.file.allow", "always")
        for key in [*keys.split(), "remote.origin.uploadpack"]:
            git(folder, "config", key, program)

    scan(full, "--history")
    assert run(["scan", str(partial)]) == 1
    assert "partial clone" in capsys.readouterr().err
    assert not trace.exists()
    git(full, "log", "-1")
    assert trace.exists()


def test_ci_includes_the_scripts_that_it_runs(scan):
    past = Past().build(60, 10)
    ci = "run: scripts/check deploy/rules.yml\nname: Publish test results\n# deploy"
    past.commit(1, "ci", {CI: ci, "scripts/check": CHECKS, "scripts/ship": "kubectl apply"})
    [action], _ = scan(past)
    assert (action["signals"]["full_ci"], action["signals"]["ci_deploys"]) == (1, 0)
