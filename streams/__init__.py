"""Everything with I/O: the Faust app, readers, metrics, HTTP and the command line."""
