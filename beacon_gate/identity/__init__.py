"""Who is asking: invitations, challenges, actors, sessions, nonces and idempotency."""
