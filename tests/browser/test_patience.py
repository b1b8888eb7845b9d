import pytest
from playwright.sync_api import expect


def test_a_locator_may_match_several_for_a_while_but_not_for_good(browser):
    with browser.new_page() as page:
        buttons = page.locator("button")
        for use in buttons.click, lambda: expect(buttons).to_have_text("New"):
            page.set_content("<button>Old</button><button>New</button>")
            with pytest.raises(AssertionError, match="strict mode violation"):
                expect(buttons).to_have_text("New", timeout=100)
            buttons.first.evaluate("old => { setTimeout(() => old.remove(), 300) }")
            use()
            assert buttons.all_text_contents() == ["New"]
