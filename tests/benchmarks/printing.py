"""Markdown tables on standard output, and progress beside them."""

import sys
from statistics import median


def progress(text):
    print(text, file=sys.stderr, flush=True)


def print_table(header, rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


def spread(values, form):
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
