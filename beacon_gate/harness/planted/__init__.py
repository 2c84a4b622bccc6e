"""A rule-based support agent with defects that can be switched on, for the demo and the benchmark."""
