import shutil

import pytest
from playwright.sync_api import expect

from landloom import map_land_use
from landloom.io.tables import read_table


def saved(review):
    return read_table(review.labels)[["lot", "label", "origin"]].to_numpy().tolist()


def test_labelling_by_key_in_two_tabs_until_the_server_stops(review, browser):
    context, faults = browser.new_context(), []
    first, second = context.new_page(), context.new_page()
    for page in (second, first):
        page.on("pageerror", faults.append)
        page.goto(review.url)
        expect(page.locator("#progress")).to_contain_text("0 labels saved", timeout=60_000)
    first.keyboard.press("n")
    offered = []
    for key in "1n2":
        offered.append(first.inner_text("#heading h2").removeprefix("lot "))
        first.keyboard.press(key)
    first.dblclick("#classes [value=shops]")
    first.keyboard.press("b")
    first.click("#undo")
    expect(first.locator("#progress")).to_have_text("2 labels saved. The map is up to date.", timeout=60_000)
    assert saved(review) == [[offered[0], "homes", "suggested"], [offered[2], "shops", "suggested"]]

    second.bring_to_front()
    picked = next(lot for lot in ("011", "012", "013", "014") if lot not in offered)
    second.fill("#query", f"{200 + int(picked)} elm")
    second.keyboard.press("Enter")
    second.click("#classes [value='=works']")
    expect(first.locator("#correction-count")).to_have_text("3 made", timeout=60_000)
    assert saved(review)[2] == [picked, "=works", "corrected"]

    second.click("#write")
    expect(second.locator("#written")).to_contain_text("Wrote landuse.gpkg", timeout=120_000)

    review.stop()
    second.click("#classes [value=homes]")
    expect(second.locator("#warning")).to_contain_text("Not saved: 1 label. The server has stopped.")
    context.close()
    assert not faults


def test_both_pages_work_in_firefox(review, project):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.wait import WebDriverWait

    binary, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (binary and driver):
        pytest.skip("needs firefox and geckodriver on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:

        def shows(selector, text):
            return WebDriverWait(firefox, 60).until(
                lambda _: text in firefox.find_element("css selector", selector).text
            )

        def press(*keys):
            webdriver.ActionChains(firefox).send_keys(*keys).perform()

        firefox.get(review.url)
        shows("#progress", "0 labels saved")
        press("n", "1", "2", "1", "2")
        shows("#progress", "4 labels saved. The map is up to date.")
        assert [label for _, label, _ in saved(review)] == ["homes", "shops"] * 2

        page = map_land_use(project, workers=1).outputs[0].with_name("map.html").as_uri()
        tabs = []
        for lot in ("000", "001"):
            firefox.switch_to.new_window("tab")
            firefox.get(f"{page}#id={lot}")
            shows("#heading", f"lot {lot}")
            tabs.append(firefox.current_window_handle)
        for made, tab in enumerate(tabs):
            firefox.switch_to.window(tab)
            firefox.execute_script("document.getElementById('correct').focus()")
            press(webdriver.Keys.DOWN, "Sho")
            shows("#correction-count", f"{made} made")
            press(webdriver.Keys.ENTER)
            shows("#verdict", "Shops")
        firefox.refresh()
        shows("#correction-count", "2 made")
        firefox.find_element("id", "start-sample").click()
        firefox.refresh()
        shows("#sample-count", "0 of")
