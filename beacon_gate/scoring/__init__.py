"""Pure scorers and statistics, shared by the Gate and the offline verifier."""
