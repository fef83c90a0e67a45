"""Git repositories with a made-up past."""

import subprocess

from tests.support.programs import require

NOW = 1_780_000_000  # 2026-05-28
CI = ".github/workflows/ci.yml"
CHECKS = "steps: [run: ruff check, run: mypy, run: pytest]"


def git(folder, *arguments, data=None):
    command = [require("git"), "-C", folder, *arguments]
    return subprocess.run(command, input=data, check=True, capture_output=True).stdout


class Past:
    """Commits are given oldest first, by how many days before NOW they were made."""

    def __init__(self):
        self._stream, self._count = [], 0

    def commit(self, days, subject, files=None, by="Ada", branch="main", parent=None, merge=None):
        self._count += 1
        who = f"{by} <{by.lower().replace(' ', '')}@example.com> {int(NOW - days * 86400)} +0000"
        lines = [f"commit refs/heads/{branch}", f"mark :{self._count}", f"committer {who}"]
        lines.append(_data(subject))
        lines += [f"{word} :{n}" for word, n in (("from", parent), ("merge", merge)) if n]
        for path, text in (files or {"app/core.py": str(self._count)}).items():
            lines.append(f"D {path}" if text is None else f"M 644 inline {path}\n{_data(text)}")
        self._stream += lines
        return self._count

    def tag(self, name):
        self._stream.append(f"reset refs/tags/{name}\nfrom :{self._count}")

    def build(self, start, days):
        """Five commits a day in no convention, most with a new file."""
        self.commit(start, "first", {"README.md": "# App", CI: CHECKS, "requirements.txt": "a"})
        for n in range(1, days * 5):
            files = {f"app/part{n}.py": str(n)} if n % 5 else None
            self.commit(start - n / 5, f"screen {n}", files, by=f"Dev{n // 100}")
        return self

    def ship(self, start, end):
        """Busy, with all that also marks stabilization."""
        ops = dict.fromkeys(["Dockerfile", "ops/prometheus.yml", "docs/runbook.md"], "x")
        self.commit(start, "go live", {**ops, CI: f"{CHECKS}\ndeploy: {{}}"})
        for day in range(start - 1, end, -1):
            self.commit(
                day, f"Crash on save (#{day})", {"app/a.py": f"{day}", "tests/a.py": f"{day}"}
            )
            if day % 14 == 0:
                self.commit(day, "newer libs", {"requirements.txt": f"a=={day}"})
                self.commit(day, "explain", {f"docs/{day}.md": "x"})
                self.tag(f"v1.{start - day}")
        return self

    def maintain(self, start, end):
        for day in range(start, end, -20):
            self.commit(day, "Correct the rounding")
        return self

    def write(self, folder):
        """As a bare repository."""
        folder.mkdir()
        git(folder, "init", "--bare", "--initial-branch=main")
        git(folder, "fast-import", data="\n".join([*self._stream, ""]).encode())
        return folder


def _data(text):
    return f"data {len(text.encode())}\n{text}"
