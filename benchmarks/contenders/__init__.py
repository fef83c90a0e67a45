"""One file a contender, each with `measure(workload, settings, folder) -> Result`.

`settings` name the broker, a free HTTP port and a prefix whose topics exist and are empty.
"""

CONTENDERS = ("worker", "plain_faust")
"""Module names. Each is imported only when it is run, as a peer may need packages of its own."""
