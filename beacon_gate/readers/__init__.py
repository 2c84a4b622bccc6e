"""The files that a researcher brings: a study, its items, a roster, and the invitations made from one."""
