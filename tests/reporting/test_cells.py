import pytest

from beacon_gate.reporting.cells import inert


@pytest.mark.parametrize("lead", ["", "  ", "\n", "\u00a0", "\u3000", "\ufeff", "\0"])
@pytest.mark.parametrize("sign", "=+-@\t\r\uff1d\uff0b\uff0d\uff20")
def test_text_that_could_be_a_formula_gets_an_apostrophe(lead, sign):
    assert inert(f"{lead}{sign}SUM(A1)") == f"'{lead}{sign}SUM(A1)"


@pytest.mark.parametrize("text", ["", " ", "agents", "a=b", "12", "'=1", "q-1", "two\tcolumns"])
def test_other_text_is_unchanged(text):
    assert inert(text) == text
