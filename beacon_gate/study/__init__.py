"""The study workflow: runs, their task, their one action, and their sealed assessment."""
