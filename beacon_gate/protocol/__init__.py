"""The wire formats and their checks. No network, database or clock: time is an argument."""
