"""The black-box harness: it calls a deployed agent, and finds where it fails."""
