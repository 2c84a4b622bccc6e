"""Statistics for readers: tables, charts, a page, and what may be published. Pure, like `scoring`."""
