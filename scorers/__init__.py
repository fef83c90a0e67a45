"""The scoring models and the step that joins them. Pure: no I/O and no clock."""
