"""The report's main paths in Firefox. Playwright drives only its own build, so Mozilla's client is used."""

import json
import shutil
import socket

import pytest

import lfan

marionette = pytest.importorskip("marionette_driver.marionette")
driver = pytest.importorskip("marionette_driver")

ENTER, ESCAPE = driver.keys.Keys.ENTER, driver.keys.Keys.ESCAPE


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (found := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("needs Firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    browser = marionette.Marionette(
        app="fxdesktop",
        bin=found,
        port=port,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
    )
    try:
        browser.start_session()
        browser.timeout.implicit = 60
        yield browser
    finally:
        browser.cleanup()


def find(scope, selector):
    return scope.find_element("css selector", selector)


def texts(firefox, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    return firefox.execute_script(script, [selector])


def wait_until(firefox, condition):
    driver.Wait(firefox, timeout=60).until(lambda _: condition())


def test_sort_search_go_back_and_read_attention(firefox, trained, tmp_path):
    firefox.navigate(lfan.report(trained.run, out=tmp_path / "report.html").as_uri())
    assert find(firefox, ".panels img").get_property("naturalWidth") > 0
    scores = sorted(map(float, texts(firefox, ".score")))
    find(firefox, "[value=worst]").click()
    assert list(map(float, texts(firefox, ".score"))) == scores
    find(firefox, "#search").send_keys("test0003")
    # This listener makes Firefox load the page afresh on Back, as it does once it has dropped it.
    firefox.execute_script("window.addEventListener('unload', () => {})", sandbox=None)
    (tmp_path / "away.html").write_text("away")
    firefox.navigate((tmp_path / "away.html").as_uri())
    firefox.go_back()
    wait_until(firefox, lambda: find(firefox, "#search").get_property("value") == "test0003")
    wait_until(firefox, lambda: texts(firefox, "summary .id") == ["test0003"])

    find(firefox, "summary").send_keys(ENTER)
    viewer = find(firefox, "lfan-viewer").shadow_root
    (word := find(viewer, ".words button:last-child")).click()
    assert word.get_attribute("aria-pressed") == "true"
    assert find(viewer, ".track.strong").rect["width"] > 0
    assert find(viewer, "figure img").get_property("naturalWidth") > 0
    word.send_keys(ESCAPE)
    assert not find(firefox, "details").get_property("open")
    assert firefox.get_active_element() == find(firefox, "summary")


def test_compare_two_variants(firefox, experiment, tmp_path):
    variants = {"short": {"search.max_tokens": 1}, "long": {}}
    (tmp_path / "sweep.yaml").write_text(json.dumps({"base": str(experiment), "variants": variants}))
    result = lfan.sweep(tmp_path / "sweep.yaml", ["training.epochs=1"], out=tmp_path / "out", meteor=False)
    firefox.navigate(lfan.report(result.folder).as_uri())
    short, long = (texts(firefox, f".side:nth-child({column}) .caption") for column in (2, 3))
    assert short != long
    find(firefox, ".side-picker [value='1']").click()
    assert texts(firefox, ".side:nth-child(2) .caption") == long
    assert texts(firefox, "#columns .side > :first-child") == ["long, seed 0"] * 2
