"""What a user calls an agent, a case, a version or a branch."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints


def _one_line(text: str) -> str:
    if any(letter < " " for letter in text):
        raise ValueError("It has a line break or another control character")
    return text


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_one_line)
]
