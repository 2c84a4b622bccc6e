"""Each error in a study's files names its place and its cure."""

import json

import pytest

from beacon_gate.client import Key
from beacon_gate.errors import BeaconGateError
from beacon_gate.readers.study_file import read_study

TOP = 'id = "s"\ntitle = "T"\n'
COHORTS = '[[cohorts]]\nname = "a"\n[[cohorts]]\nname = "b"\n'
HEADER = "id,type,prompt,options,answer,cohort\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(top="", tables="", items=None, name="items.csv"):
        if items is not None:
            (tmp_path / name).write_text(items)
            tables = f'[task]\nitems = "{name}"\n{tables}'
        (tmp_path / "study.toml").write_text(
            TOP + top + "\n" + COHORTS + tables, encoding="utf-8-sig", newline="\r\n"
        )
        return read_study(tmp_path).design

    return write_and_read


@pytest.mark.parametrize(
    ("top", "tables", "message"),
    [
        ("titel = 'x'", "", "titel: There is no such key. Did you mean title?"),
        ("id = 'again'", "", "is not TOML: Cannot overwrite a value (at line 3"),
        ("consent = “curly”", "", "in straight quotes"),
        ("consent = ' '", "", "consent: It is empty. Leave the key out"),
        (
            "runs_per_participant = 'three'",
            "",
            "runs_per_participant: It must be a whole number, without quotes",
        ),
        ("time_limit_seconds = 0", "", "time_limit_seconds: It must be greater than or equal to 1"),
        ("policies = ['open']", "", "policies[1]: It must be 'study_all' or 'protected'"),
        ("", "consent = 'late'", "cohorts[2].consent: There is no such key. Move it above the first [table]"),
        ("", "version = 4.1", "cohorts[2].version: It must be text. Put it in quotes"),
        ("", "[[cohorts]]", "cohorts[3].name: It is missing. Name the cohort"),
        ("", "[[cohorts]]\nname = 'A'", "cohorts[3]: It repeats number 1"),
        ("", "[assignment]\nblock_size = 4", 'assignment.block_size: It goes with method = "blocks"'),
        ("", "[assignment]\nmethod = 'blocks'\nblock_size = 3", "assignment.block_size: Use a multiple of 2"),
        ("", "[task]\nkind = 'items'", "task.items: There are no items"),
        ("", "[task]\nitems = 'absent.csv'", "task.items: There is no file"),
        (
            "",
            "[[comparisons]]\ncohorts = ['a', 'c']",
            "comparisons[1].cohorts: There is no cohort c. Use one of: a, b",
        ),
        ("", "[[comparisons]]\ncohorts = ['a', 'a']", "comparisons[1].cohorts: Name each cohort once"),
        ("", "[[issuers]]\nname = 'lab'\npublic_key = 'abc'", 'issuers[1].public_key: "x" must be 32 bytes'),
    ],
)
def test_a_fault_in_the_study_names_its_key(read, top, tables, message):
    with pytest.raises(BeaconGateError) as refused:
        read(top, tables)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("rows", "tables", "message"),
    [
        ("q,text,Why?,,because", "", "row 2, type: It must be 'integer', 'choice', 'id_set' or 'id_list'"),
        ("q 1,integer,How many?,,1", "", "row 2, id: It cannot be an ID. Use up to 64"),
        ("q,integer,,,1", "", "row 2, prompt: It is missing"),
        ("q,integer,How many?,,1.234", "", "row 2, answer: Give the right answer as a whole number"),
        ("q,choice,Which?,x;y,x", "", "row 2, options: Give two or more, each once. In a table, put |"),
        ("q,choice,Which?,x|y,z", "", "row 2, answer: Give the right answer, spelled as in the options"),
        ("q,id_set,Which?,x|y,", "", "row 2, answer: List the right options"),
        ("q,integer,One?,,1\n\nq,integer,Two?,,2,a", "", "row 4, id: q is an earlier item's too"),
        ("q,integer,One?,,1,c", "", "row 2, cohort: There is no cohort c"),
        ("q,integer,One?,,1,a", "", "task.items: The cohort b has no items"),
        ("q,integer,One?,,1", "per_run = 2", "task.per_run: The cohort a has only 1 items"),
        ("".join(f"q{n},integer,One?,,1\n" for n in range(101)), "", "task.per_run: A run has at most 100"),
        (
            "".join(f"q{n},id_set,All?,{'é' * 190}|y,y\n" for n in range(60)),
            "",
            "answers could pass 65,536 bytes",
        ),
    ],
    ids=range(13),
)
def test_a_fault_in_the_items_names_its_row(read, rows, tables, message):
    with pytest.raises(BeaconGateError) as refused:
        read(tables=tables, items=HEADER + rows)
    assert message in str(refused.value)


def test_items_are_the_same_from_csv_and_json(read):
    items = [
        {"id": "n", "type": "integer", "prompt": "Two\nlines?", "answer": -3},
        {
            "id": "c",
            "type": "choice",
            "prompt": "Which?",
            "options": ["01", "é"],
            "answer": "01",
            "cohort": "a",
        },
        {"id": "s", "type": "id_set", "prompt": "Which?", "options": ["x", "é"], "answer": ["é", "x"]},
    ]
    saved = "Items\nID;Type;Prompt;Options;Answer;Cohort\n"
    saved += 'n;Integer;"Two\r\nlines?";;-3\nc;choice;Which?;01 | é;01;a\n'
    from_csv = read(items=saved + "s;ID set;Which?;x|é;e\u0301|x\n")
    assert from_csv == read(items=json.dumps(items), name="items.json")
    assert [item.model_dump(exclude_defaults=True) for item in from_csv.task.items] == items


def test_an_issuers_key_may_be_its_x_its_json_or_a_table(read):
    jwk = Key.generate().public_jwk
    for typed in (
        f"'{jwk['x']}'",
        f"'{json.dumps(jwk)}'",
        f"{{kty = 'OKP', crv = 'Ed25519', x = '{jwk['x']}'}}",
    ):
        assert read(tables=f"[[issuers]]\nname = 'lab'\npublic_key = {typed}").issuers[0].public_key == jwk


def test_a_keyword_or_a_cohort_in_another_case_and_a_number_in_quotes_mean_the_same(read):
    clean = read(
        "policies = ['study_all']\nruns_per_participant = 3",
        "[[comparisons]]\ncohorts = ['a', 'b']\noutcome = 'time'",
    )
    typed = read(
        "policies = ['Study all']\nruns_per_participant = '3'",
        "[[comparisons]]\ncohorts = ['A', 'B']\noutcome = 'Time'",
    )
    assert typed == clean
