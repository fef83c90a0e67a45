"""The runbooks as a web page, which Prometheus serves so that an alert's link opens anywhere."""

import re

from markdown_it import MarkdownIt

_HEAD = """\
<!doctype html>
<!-- Written from docs/runbooks.md by `python -m deploy.prometheus.generate`. -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>fleetpulse runbooks</title>
<style>
  html { font: 1rem/1.5 system-ui, sans-serif; }
  body { max-width: 46rem; margin: auto; padding: 0 1rem 70vh; }
  h2, code { overflow-wrap: anywhere; }
  h2 { margin-top: 2.5rem; }
  h2:target { text-decoration: underline; }
  th, td { padding: 0.2rem 1rem 0.2rem 0; text-align: left; vertical-align: top; }
</style>
<h1>fleetpulse runbooks</h1>
"""


def page(markdown: str) -> str:
    """Only the alerts' own sections, since the rest links to docs that are not served."""
    sections = markdown[markdown.index("\n## Fleetpulse") :]
    html = MarkdownIt("commonmark").enable("table").render(sections)
    return _HEAD + re.sub(r"<h2>(\w+)", lambda m: f'<h2 id="{m[1].lower()}">{m[1]}', html)
