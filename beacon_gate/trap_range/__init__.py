"""The trap range: a shop of hostile tools, and signed scorecards of what an agent fell for."""
