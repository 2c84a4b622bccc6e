"""The page lists the code that an audit really loads."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

PACKAGE = ROOT / "beacon_gate"
PAGE = (ROOT / "docs/reference/verifier.md").read_text()
ROW = re.compile(r"^\| \[.*?\]\(\.\./\.\./beacon_gate/(.*?)\) \| (\d+) \|", re.MULTILINE)
# NumPy loads these if they happen to be installed.
LOADED_BY_LIBRARIES = {"charset_normalizer", "iniconfig", "pluggy", "py", "pygments", "pytest"}

AUDIT = """
import json, sys
from pathlib import Path

at_start = set(sys.modules)

def loaded():
    new = {name: module for name, module in sys.modules.items() if name not in at_start}
    return {name: getattr(module, "__file__", None) or "" for name, module in new.items()}

from beacon_gate.verify import TrustRoot, verify_run
for_a_run = loaded()
from beacon_gate.verify import audit_study
trust = TrustRoot.parse(Path("trust.json").read_bytes())
assert audit_study("benchmark-export", trust, Path("checkpoint.txt").read_bytes())
print(json.dumps([for_a_run, loaded()]))
"""


@pytest.fixture(scope="module")
def loaded():
    printed = subprocess.check_output([sys.executable, "-c", AUDIT], cwd=ROOT / "fixtures/6")
    return dict(zip(("run", "study"), json.loads(printed), strict=True))


def libraries(modules):
    installed = {name.partition(".")[0] for name, file in modules.items() if "site-packages" in file}
    return {name for name in installed if not name.startswith("_")} - {"beacon_gate"}


def test_it_lists_each_file_that_an_audit_loads_once_and_no_other(loaded):
    listed = [str(PACKAGE / file) for file, _ in ROW.findall(PAGE)]
    files = {file for name, file in loaded["study"].items() if name.partition(".")[0] == "beacon_gate"}
    # The page speaks of these as a class, so that a new kind of task is still one new file.
    further_kinds = set(map(str, PACKAGE.glob("tasks/*.py"))) - set(listed)
    assert sorted(listed) == sorted(files - further_kinds)


def test_it_lists_the_libraries_that_an_audit_loads(loaded):
    listed = re.findall(r"^\| [\w-]+ \| `(\w+)` \|", PAGE, re.MULTILINE)
    assert set(listed) == libraries(loaded["study"]) - LOADED_BY_LIBRARIES


def test_it_is_honest_about_the_length():
    stated = re.findall(r"^\| \[(\d\. .*?)\].* \| (\d+) \| ([\d,]+) \|", PAGE, re.MULTILINE)
    assert sum(int(files) for _, files, _ in stated) == len(ROW.findall(PAGE)) > 0
    for title, files, lines in stated:
        rows = ROW.findall(PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0])
        real = sum(len((PACKAGE / file).read_text().splitlines()) for file, _ in rows)
        assert (int(files), int(lines.replace(",", ""))) == (len(rows), pytest.approx(real, rel=0.1)), title


def test_verifying_a_run_loads_none_of_a_studys_code_or_libraries(loaded):
    assert "beacon_gate.verify.study" not in loaded["run"]
    assert libraries(loaded["run"]).isdisjoint({"jinja2", "numpy", "pydantic", "scipy"})
