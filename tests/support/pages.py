"""Screen settings and accessibility assertions for browser tests."""

from axe_playwright_python.sync_playwright import Axe

SCREENS = {
    "desktop": {},
    "dark": {"color_scheme": "dark"},
    "phone": {"viewport": {"width": 340, "height": 700}},
}


def assert_page_is_accessible(page):
    """Assert that `page` has no axe violation and no horizontal overflow."""
    violations = Axe().run(page).response["violations"]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
