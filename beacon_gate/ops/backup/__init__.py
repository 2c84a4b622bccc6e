"""Backups: one snapshot of a store in an age-encrypted file, and the way back from one."""
