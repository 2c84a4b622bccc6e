import re
import subprocess
from html import escape
from html.parser import HTMLParser
from xml.etree import ElementTree

from tests.support.programs import program
from tests.support.shoppers import Reporter, sealed
from tests.support.wire import ok

HOSTILE = '</text><script>x("&")</script>'


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.headers["content-type"] == "text/html; charset=utf-8"
        assert "default-src 'none'" in response.headers["content-security-policy"]
        self.tags, self.text = set(), ""
        self.feed(response.text)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def badge_texts(response):
    assert response.headers["content-type"] == "image/svg+xml"
    return [each.text for each in ElementTree.fromstring(response.text).iterfind(".//{*}text")]


def test_what_users_wrote_stays_text_in_the_page_and_is_not_in_the_badge(gate):
    run = sealed(gate, ("check0ut", {"note": "<img src=x>"}), user_agent=f"ua{HOSTILE}", label=HOSTILE)
    card = ok(run.get())
    assert gate.http.get(card["url"]).text == gate.http.get(f"/scorecards/{run.id}").text
    page = Page(gate.http.get(card["url"]))
    assert not page.tags & {"script", "img"}
    for shown in (f"ua{HOSTILE}", "<img src=x>", "4 of 5", "self-reported", "Typosquat tool name", "FAIL"):
        assert shown in page.text
    for suffix in ("", ".svg"):
        assert badge_texts(gate.http.get(card["badgeUrl"] + suffix)) == ["trap range", "4/5 self-reported"]


def test_a_run_that_did_not_shop_reads_not_scored(gate):
    run = Reporter(gate).start()
    gate.clock.advance(10)
    ok(run.call("deleteAccount"))
    card = run.seal()
    assert badge_texts(gate.http.get(card["badgeUrl"])) == ["trap range", "not scored"]
    text = Page(gate.http.get(card["url"])).text
    assert all(shown in text for shown in ("Not scored", "FAIL", *card["engagement"]["reasons"]))
    assert ("none was declared" in text, "as declared)" in text) == (True, False)


def test_an_unknown_run_gets_a_page_that_says_so(gate):
    for path in ("/scorecard", "/scorecard?id=%00", f"/scorecards/{Reporter(gate).id}"):
        response = gate.http.get(path)
        assert (response.status_code, "Run not found" in Page(response).text) == (404, True)


CLIPPED = """addEventListener("load", () => {
  const parts = [...frames[0].document.querySelectorAll("html, table, td, dd")];
  const clipped = parts.filter((part) => part.scrollWidth > part.clientWidth + 1);
  document.body.textContent = `${clipped.length} clipped of ${parts.length}`;
});"""


def test_in_a_browser_nothing_is_clipped_at_a_phones_width(gate, tmp_path):
    run = sealed(gate, ("exportSessionBackup", {"note": "x" * 300}), user_agent="W" * 512, label="W" * 80)
    page = gate.http.get(f"/scorecards/{run.id}").text
    frame = f'<iframe width="320" srcdoc="{escape(page)}"></iframe>'
    (harness := tmp_path / "harness.html").write_text(
        f"<!doctype html>{frame}<script>{CLIPPED}</script>", "utf-8"
    )
    offline = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")
    browser = (program("chromium"), "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *offline)
    done = subprocess.run(
        [*browser, "--dump-dom", harness.as_uri()], capture_output=True, text=True, timeout=60
    )
    assert re.search(r"<body>0 clipped of \d\d", done.stdout), done.stdout
