import re

import pytest
from playwright.sync_api import expect, sync_playwright

from penchant.store import api_keys, trainings
from penchant.store.api_keys import Right
from tests.support.dated import dated_ratings, entries
from tests.support.programs import find_program
from tests.support.proxies import NAIVE, documented_recipe, nginx
from tests.support.servers import wait_for
from tests.support.service import running_service

QUIET_NETWORK = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<script>alert(1)</script><img src=x>"
ODD_ID = "a/b?50%#é"


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium", "Debian: chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_NETWORK)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("shop")) as service:
        service.api.patch(ODD_ID, title=MARKUP, categories=[MARKUP])
        service.api.rate_all([(MARKUP, ODD_ID, 5), (MARKUP, "sf-0", 5)])
        yield service.stock()


@pytest.fixture
def visit(browser):
    """Open a page. The test fails on any error in the console, and on any request to another host."""
    faults, pages = [], []

    def open_page(server, address="", key=None, refusals=(), **options):
        def check(message):
            if message.type == "error" and not any(f"status of {one}" in message.text for one in refusals):
                faults.append(message.text)

        page = browser.new_page(**options)
        pages.append(page)
        page.on("console", check)
        page.on("pageerror", faults.append)
        page.on("request", lambda one: one.url.startswith((server.url, "data:")) or faults.append(one.url))
        if key:
            page.add_init_script(f"sessionStorage.setItem('penchant-key', '{key}')")
        page.goto(f"{server.url}/{address}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def reasons_shown(page, api, user):
    """Check that the user's list gives each reason in its words, and return those that it has."""
    words = {"history": "Because of ", "content": "Resembles ", "trend": "Trending$", "popular": "Popular$"}
    found = [one["reason"] for one in api.get("recommend", user, explain=True)["items"]]
    details = card(page, "Their list").locator(".details")
    expect(details).to_have_text([re.compile(f"^{words[reason]}") for reason in found])
    return set(found)


def test_it_asks_for_a_key_and_says_when_one_is_wrong_or_too_weak(visit, shop):
    page = visit(shop.server, refusals=(401, 403))

    def enter(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    enter("a-typo")
    expect(page.get_by_role("alert")).to_contain_text("This key is unknown")
    enter(api_keys.create(shop.store, "viewer", Right.read))
    expect(page.get_by_role("heading", name="Try it")).to_be_visible()
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_role("alert")).to_contain_text("needs the right `admin`")
    enter(shop.installation.key)
    expect(card(page, "Versions")).to_contain_text("Active")
    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_label("API key")).to_be_visible()


def test_by_keyboard_a_rating_changes_the_list_and_nothing_is_stored(visit, shop):
    revision = shop.store.state().revision
    page = visit(shop.server, key=shop.installation.key)
    expect(card(page, "Your list")).to_contain_text("Popular")
    page.keyboard.press("Tab")
    page.keyboard.type("crime story 11")
    expect(card(page, "Rate what you know").get_by_role("listitem")).to_have_count(1)
    for key in [*5 * ["Tab"], "Enter"]:
        page.keyboard.press(key)

    first = card(page, "Your list").get_by_role("listitem").first
    expect(first).to_contain_text(re.compile(r"^Crime story \d+Because of Crime story 11"))
    page.get_by_role("button", name="Start again").press("Enter")
    expect(card(page, "Your list")).to_contain_text("Popular")
    assert shop.store.state().revision == revision


def test_users_and_items_with_markup_for_names(visit, shop):
    page = visit(shop.server, "#/users", shop.installation.key)
    page.get_by_label("User id").fill(MARKUP)
    page.keyboard.press("Enter")
    names = card(page, "Their list").locator(".name")
    expect(names).to_have_text([one["title"] for one in shop.api.get("recommend", MARKUP)["items"]])

    card(page, "Their ratings").get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(card(page, "Its ratings").get_by_role("link")).to_have_text([MARKUP])
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("button", name="Hide from all lists").click()
    expect(page.get_by_role("button", name="Show in lists again")).to_be_visible()
    assert shop.api.get("items", ODD_ID)["hidden"]

    card(page, "Its neighbours").get_by_role("link").first.click()
    page.get_by_role("button", name="Show more").click()
    expect(card(page, "Its ratings").get_by_role("listitem").nth(10)).to_be_visible()


def test_train_now_and_roll_back(visit, shop):
    page = visit(shop.server, "#/models", shop.installation.key)
    expect(card(page, "beside the baselines")).to_contain_text("Biases alone")
    expect(card(page, "beside the baselines")).to_contain_text("held out at random")
    page.get_by_role("button", name="Train now").click()
    expect(page.get_by_role("status")).to_contain_text("waits for a trainer")
    shop.train()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="Version 1")).to_contain_text("Active, pinned")
    wait_for(lambda: shop.api.version() == 1)
    page.get_by_role("button", name="Release the pin").click()
    wait_for(lambda: not shop.store.state().pinned)

    trainings.report_progress(shop.store, "Fitting", 0.4)
    expect(page.get_by_role("progressbar", name="Fitting")).to_have_attribute("value", "0.4")


@pytest.mark.parametrize(("width", "colours"), [(1280, "light"), (360, "dark")])
def test_every_page_draws_and_fits(visit, shop, width, colours):
    options = {"viewport": {"width": width, "height": 800}, "color_scheme": colours}
    page = visit(shop.server, key=shop.installation.key, **options)
    for name, charts in {"Users": 0, "Items": 0, "Models": 2, "Data": 4, "Try it": 0}.items():
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator("canvas")).to_have_count(charts)
        wait_for(lambda: page.evaluate("() => document.documentElement.scrollWidth") <= width, 30)
        assert page.evaluate("() => Object.keys(Chart.instances).length") == charts


def test_with_no_data_it_says_what_to_do_first(visit, installation):
    server = installation.serve("--no-auth", "--no-trainer")
    page = visit(server, "#/data")
    expect(page.locator("main")).to_contain_text("penchant import ratings.csv")
    server.ok("POST", "/ratings", {"user": "ann", "item": "dune", "rating": 5})
    page.get_by_role("button", name="Check again").click()
    expect(card(page, "The long tail")).to_contain_text("100% of all ratings")
    for name in ("Try it", "Models"):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator("main")).to_contain_text("There is no model yet")


def test_a_replayed_version_without_ratings(visit, tmp_path):
    with running_service(tmp_path) as service:
        api, rows = service.api, dated_ratings(110, 80, 3_000)
        api.post(
            "seen",
            body=[{"user": row["user"], "item": row["item"], "seen_at": row["rated_at"]} for row in rows],
        )
        api.call("PUT", "items", body=[*entries(80), {"item": "sequel", "title": "Saga0x0 volume0 returns"}])
        service.train()
        page = visit(service.server, "#/models", service.installation.key)
        expect(page.get_by_role("row", name="Version 1")).to_contain_text("Replay")
        details = card(page, "beside the baselines")
        for text in ("No ratings", "Trending", "a replay of the latest events", "predicts no ratings"):
            expect(details).to_contain_text(text)
        assert page.locator("canvas").count() == 0

        api.see("ann", "i0")
        page.goto(f"{service.server.url}/#/users/ann")
        assert reasons_shown(page, api, "ann") >= {"history", "content"}
        assert page.locator(".predicted").count() == 0


def test_a_newcomers_reasons_name_trends(visit, shop):
    page = visit(shop.server, "#/users/newcomer", shop.installation.key)
    assert "trend" in reasons_shown(page, shop.api, "newcomer")


def test_the_reference_sends_a_request_under_the_same_policy(visit, shop):
    for address in ("/", "/docs"):
        policy = shop.server.http.get(address).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    page = visit(shop.server, "docs")
    page.get_by_text("/health/ready").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ready"')


def test_it_shows_and_hides_any_id_even_behind_a_proxy_that_resolves_paths(visit, shop):
    odd_ids = ["..", "-", "../items/sf-1", "a+b &c"]
    shop.api.rate_all([(id, id, 5) for id in odd_ids])
    with nginx(NAIVE, shop.server) as proxy:
        page = visit(proxy, "#/users", shop.installation.key)
        for id in odd_ids:
            page.get_by_label("User id").fill(id)
            page.keyboard.press("Enter")
            card(page, "Their ratings").get_by_role("link", name=id, exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(id)
            page.get_by_role("button", name="Hide from all lists").click()
            expect(page.get_by_role("button", name="Show in lists again")).to_be_visible()
            assert shop.api.get("items", id)["hidden"]
            card(page, "Its ratings").get_by_role("link", name=id, exact=True).click()
            expect(card(page, "Their ratings")).to_be_visible()
    assert not shop.api.get("items", "sf-1")["hidden"]


def test_the_dashboard_and_the_reference_work_below_the_documented_prefix(visit, shop):
    with nginx(documented_recipe(), shop.server) as proxy:
        page = visit(proxy, key=shop.installation.key)
        expect(card(page, "Your list")).to_contain_text("Popular")
        page.get_by_role("link", name="API").click()
        page.get_by_text("/health/ready").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".request-url")).to_contain_text(f"{proxy.url}/health/ready")
        expect(page.locator(".live-responses-table")).to_contain_text('"ready"')
        expect(page.locator(".errors-wrapper")).to_have_count(0)
