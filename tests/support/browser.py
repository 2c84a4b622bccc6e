"""The system's Chromium under Playwright, with axe-core."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import ROOT, missing, program

DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}

_AXE = ROOT / "tests/browser/node_modules/axe-core/axe.min.js"
_OFFLINE = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
_WITH_WEBMCP = "--enable-blink-features=WebMCP"
# The rules whose findings can differ with the width and the colours.
_OF_LOOKS = {"runOnly": ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]}
_SERIOUS = """async (runOnly) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...runOnly });
  return violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .flatMap((each) => each.nodes.map((node) => `${each.id}: ${node.html}`));
}"""


@contextmanager
def running_chromium():
    expect.set_options(timeout=60_000)
    path = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=(*_OFFLINE, _WITH_WEBMCP)) as browser,
    ):
        yield browser


class Tab:
    """`options` are those of a Playwright context. `expected` has patterns of errors that a test causes."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": DESKTOP, **options})
        self.context.set_default_timeout(60_000)
        self.errors, self.expected = [], []
        self.context.on("weberror", lambda event: self.errors.append(str(event.error)))
        self.context.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page = self.context.new_page()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        errors = [each for each in self.errors if not any(re.search(one, each) for one in self.expected)]
        assert not errors, errors

    def inspect(self, name):
        """As it stands, the page is sound in light at a desk and in dark on a phone.

        With SCREENSHOTS set to a folder, both are saved there.
        """
        if not _AXE.is_file():
            missing("axe-core")
        page, before = self.page, self.page.viewport_size
        page.wait_for_load_state()
        if not page.evaluate("'axe' in window"):
            page.evaluate(f"() => {{ {_AXE.read_text()} }}")
        for size, scheme, rules in ((PHONE, "dark", _OF_LOOKS), (DESKTOP, "light", {})):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(
                    path=Path(folder, f"{name}-{size['width']}.png"), full_page=True, caret="initial"
                )
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], (
                f"{name} is too wide"
            )
            assert not (findings := page.evaluate(_SERIOUS, rules)), (name, findings)
        page.set_viewport_size(before)
