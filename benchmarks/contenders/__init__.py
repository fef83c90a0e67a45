"""One file a contender, each with `measure(workload, settings, folder) -> Result`.

`settings` name the broker, a free HTTP port and a prefix whose topics exist and are empty.
Nothing is imported here, because an app may run in an environment without our packages.
"""
