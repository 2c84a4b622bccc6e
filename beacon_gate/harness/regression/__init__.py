"""Regression cases: one input, one assertion. The service and the command line both replay them here."""
