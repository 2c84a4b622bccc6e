from playwright.sync_api import expect
from pydantic import SecretStr

from tests.browser.test_dashboard import HOSTILE, follow, logged_in, press
from tests.fleet.lab import Lab
from tests.fleet.test_deletion import said, trace_ids
from tests.support.gates import LiveGate
from tests.support.service import LOGIN, Member


def test_each_deletion_is_confirmed_and_can_be_called_off(settings_for, new_tab):
    login = {"dashboard_user": LOGIN[0], "dashboard_password": SecretStr(LOGIN[1])}
    with LiveGate(settings_for("postgres", allowed_endpoints=("127.0.0.1",), **login)) as gate:
        owner, tab = Member(Lab(gate), "default", "owner"), logged_in(new_tab, *LOGIN)
        page, agent = tab.page, owner.agent(gate.url)
        owner.update_agent(agent, name=HOSTILE)
        for name in ("old", "a#b+c"):
            gate.clock.advance(2 * 86_400)
            said(owner, agent, name, "Hello")
        said(owner, agent, "new", "Hello")
        owner.promote_trace("a#b+c")
        run, regression = owner.run_agent(agent), owner.run_gate()
        gate.clock.advance(1)

        def confirm(done):
            page.wait_for_load_state()
            press(page, "Delete")
            expect(page.locator("#done")).to_have_text(done)

        page.goto(own_page := f"{gate.url}/dashboard/agents/{agent}")
        follow(page, "a#b+c")
        follow(page, "Delete this trace")
        expect(page.get_by_text("with 1 case made of it")).to_be_visible()
        page.reload()
        follow(page, "Cancel")
        assert len(trace_ids(owner)) == 3
        follow(page, "Delete this trace")
        confirm("The trace was deleted.")
        assert (page.url, trace_ids(owner)) == (own_page, ["new", "old"])
        tab.expected.append("404")
        page.go_back()
        expect(page.locator("#refusal")).to_have_text(
            "This workspace has no such trace. It may have been deleted."
        )
        page.goto(own_page)

        follow(page, "Delete traces")
        tab.inspect("dashboard-delete")
        page.get_by_label("Which").select_option(label="Older than 7 days")
        confirm("No trace was that old, so none was deleted.")
        follow(page, "Delete traces")
        page.get_by_label("Which").select_option(label="Older than 1 day")
        confirm("Deleted 1 trace.")
        assert (page.url, trace_ids(owner)) == (own_page, ["new"])

        for path, noun in (
            (f"/runs/{run['id']}", "evaluation"),
            (f"/dashboard/gates/{regression['id']}", "regression run"),
            (f"/dashboard/agents/{agent}", "agent"),
        ):
            page.goto(gate.url + path)
            follow(page, f"Delete this {noun}")
            confirm(f"The {noun} was deleted.")
        assert [gate.sql(f"SELECT id FROM {each}") for each in ("agents", "jobs", "traces")] == [[]] * 3

        page.go_back()
        expect(page.get_by_text("This workspace has no such agent.")).to_be_visible()
