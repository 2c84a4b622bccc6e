from html.parser import HTMLParser
from xml.etree import ElementTree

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
    assert "script" not in page.tags
    assert "<img src=x" not in gate.http.get(card["url"]).text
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
