"""Whole readings, as a radiologist would do them."""

import io
import json
import re

import numpy as np
import pydicom
import pytest
from browsing import BAD_NETWORK, Firefox, drag, greys, place_in, spot, tls_proxy
from desk import LARGE, SMALL
from making import JANE, TOM, ct_slices, installed, reader_seg, save_slices
from playwright.sync_api import expect, sync_playwright
from serving import as_files, serving, until

import bayeslung

expect.set_options(timeout=40_000)
SIZE = {"width": 1280, "height": 720}
TOKEN = "a-token-for-the-proxy"


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=installed("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--no-search") as running:
        yield running


@pytest.fixture
def page(chromium):
    """Its answers are slow and out of order, and it may raise no error."""
    context, errors = chromium.new_context(viewport=SIZE, permissions=["clipboard-read", "clipboard-write"]), []
    context.add_init_script(BAD_NETWORK)
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert errors == []


@pytest.fixture
def case(server, page, two_nodules):
    """Open at the larger of its two nodules. Returns its path in the API."""
    volume, *outlines = two_nodules
    slices = ct_slices(volume, PatientID="")
    case = server.add(as_files([*slices, *(reader_seg(slices, one) for one in outlines)]))["id"]
    page.goto(f"{server.link}&case={case}")
    expect(page.locator("#axial .chosen")).to_have_count(1)
    return f"/api/cases/{case}"


def test_from_a_folder_to_a_report_by_mouse_and_keyboard(page, phantom, scan_model, tmp_path):
    bayeslung.save_model(scan_model.thinned(4), tmp_path / "covid.bayeslung")
    hosts = set()
    page.on("request", lambda request: request.url.startswith("http") and hosts.add(request.url.split("/")[2]))
    with serving(tmp_path, "--model", tmp_path / "covid.bayeslung", "--no-search") as server:
        page.goto(server.link)
        page.set_input_files("#folder", save_slices(ct_slices(phantom.volume), tmp_path / "ct"))
        expect(page.locator("#cases")).to_contain_text("not searched")
        assert "token" not in page.url
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator(".model")).to_contain_text("covid: pneumonia")
        expect(page.locator("#axial image.attribution")).to_have_count(1)

        for key in ("Shift+PageUp", "PageUp", "PageUp", "PageUp", "u"):
            page.keyboard.press(key)
        expect(page.locator("#axial .caption")).to_have_text("axial 49 / 70 · image 49")
        page.mouse.click(*spot(page, LARGE, phantom.volume.grid))
        expect(page.locator("#why .reasons tr")).to_have_count(3)
        expect(page.locator(".plane .chosen")).to_have_count(3)
        expect(page.locator("#axial image.uncertainty")).to_have_count(1)
        page.click("#fold-Description")
        page.select_option("#field-calcified", "yes")
        expect(page.locator("#risk")).to_contain_text("Risk withheld")
        page.fill("#field-label", "<img src=x onerror=alert(1)>")
        expect(page.locator("#risk")).to_be_in_viewport(ratio=1)
        with page.expect_popup() as opened:
            page.click("#report")
        expect(opened.value.locator(".whose")).to_contain_text("<img src=x")
        expect(page.locator("#where")).to_contain_text("<img src=x")
        assert hosts == {server.link.split("/")[2]}


def read_in_chromium(page, link, files, grid):
    page.goto(link)
    expect(page.locator("#user")).to_have_text("ann")
    page.set_input_files("#files", files)
    page.fill("#search", "jane")
    page.click("#cases a")
    expect(page.locator("#unread")).to_have_text("2 to accept or dismiss")
    expect(page.locator("#where")).to_contain_text("Doe, JaneID 123 · born 1957-01-01")
    page.keyboard.press("g")
    expect(page.locator("#toast")).to_contain_text("Accept or dismiss each nodule first")
    page.keyboard.press("b")
    drag(page, spot(page, LARGE, grid), spot(page, np.add(LARGE, [12, 0, 0]), grid))
    expect(page.locator("#summary")).to_contain_text("edited")
    page.keyboard.press("n")
    page.keyboard.press("x")
    expect(page.locator("#unread")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator("#confirm")).to_be_enabled()
    page.keyboard.press("y")
    page.keyboard.press("v")
    page.click("#dismiss-possible-0")
    expect(page.locator("#toggle-possible")).to_contain_text("Possible (0)")
    page.fill("#field-age", "67")
    page.click("#sign")
    page.click("#signing-sign")
    expect(page.locator("#standing")).to_have_text("✓ Signed")


def read_in_firefox(firefox, link, files, grid):
    firefox.browser.navigate(link)
    firefox.find("#files").send_keys("\n".join(map(str, files)))
    firefox.find("#search").send_keys("tom")
    firefox.find("#count", "1 to 1 of 1")
    firefox.find("#cases a", "Roe, Tom").click()
    firefox.find("#unread", "2 to accept or dismiss")
    firefox.find("#axial .chosen")
    firefox.find("#axial").send_keys("b")
    box = firefox.find("#axial canvas").rect
    firefox.drag(*(place_in(box, np.add(LARGE, [shift, 0, 0]), grid) for shift in (0, 12)))
    firefox.find("#summary", "edited")
    firefox.find("#axial").send_keys("n")
    firefox.find("#confirm").click()
    firefox.find("#remove", "Remove")
    firefox.find("#field-age").send_keys("67")
    firefox.find("#sign").click()
    firefox.find("#signing-sign").click()
    firefox.find("#standing", "Signed")


def test_a_study_is_signed_in_both_browsers_behind_a_tls_proxy(chromium, two_nodules, free_port, tmp_path):
    volume, user = two_nodules[0], {"username": "ann", "password": "secret"}
    janes, toms = (
        list(save_slices(ct_slices(volume, **who), tmp_path / who["PatientSex"]).iterdir()) for who in (JANE, TOM)
    )
    with (
        serving(tmp_path, "--user-header", "X-Forwarded-User", token=TOKEN) as server,
        tls_proxy(tmp_path, free_port(), server.client.base_url.port, TOKEN, *user.values()) as link,
        Firefox.started(tmp_path / "profile") as firefox,
        chromium.new_context(viewport=SIZE, ignore_https_errors=True, http_credentials=user) as context,
    ):
        read_in_chromium(context.new_page(), link, janes, volume.grid)
        firefox.browser.navigate(link.replace("//", "//ann:secret@") + "health")
        read_in_firefox(firefox, link, toms, volume.grid)

        server.client.headers["X-Forwarded-User"] = "test"
        cases = server.client.get("/api/cases", params={"show": "signed"}).json()["cases"]
        assert [(case["nodules"], case["age"]) for case in cases] == [(2, 67)] * 2
        for path in (f"/api/cases/{case['id']}" for case in cases):
            report = pydicom.dcmread(io.BytesIO(server.client.get(f"{path}/export/sr.dcm").content))
            edited = server.client.get(path).json()["assessment"]["nodules"][0]["measurements"]
            assert report.VerifyingObserverSequence[0].VerifyingObserverName == "ann^"
            assert edited["diameter_mm"] == pytest.approx(7 + 12 + 2, abs=2.5)
    assert not re.search(r"(?i)jane|[dr]oe\b", (tmp_path / "access.log").read_text() + (tmp_path / "log").read_text())


def test_what_is_typed_is_what_is_saved_and_exported(server, page, case):
    page.click("#fold-History")
    page.select_option("#field-smoking", "former")
    for name, text in (("bmi", "27"), ("age", "67")):
        page.locator(f"#field-{name}").press_sequentially(text, delay=300)
    with page.expect_download() as download:
        page.click("#get-FHIR")
    saved = server.client.get(case).json()
    assert saved["inputs"] == {"smoking": "former", "bmi": "27", "age": "67"}
    resources = [entry["resource"] for entry in json.loads(download.value.path().read_text())["entry"]]
    risks = [one["prediction"][0]["probabilityDecimal"] for one in resources if "prediction" in one]
    assert max(risks) == round(100 * saved["risk"], 2)

    page.fill("#field-age", "670")
    page.click("#copy")
    expect(page.locator("#toast")).to_contain_text("First correct the field")
    expect(page.locator("#field-age")).to_have_value("670")
    page.press("#field-age", "Escape")
    expect(page.locator("#field-age")).to_have_value("67")
    page.keyboard.press("c")
    expect(page.locator("#toast")).to_contain_text("copied")
    assert saved["words"]["text"]["impression"] in page.evaluate("navigator.clipboard.readText()")

    page.evaluate("url => { history.replaceState(null, '', '/'); history.pushState(null, '', url) }", page.url)
    page.locator("#field-label").press_sequentially("kept")
    page.go_back()
    expect(page.locator("#cases")).to_contain_text("kept")


def test_a_double_click_removes_one_nodule_and_undo_brings_it_back(server, page, case):
    page.dblclick("#remove", delay=400)
    page.click("#toast-action")
    expect(page.locator("#toast")).to_contain_text("Undone: removed nodule 1")
    assert (server.client.get(case).json()["nodules"], server.client.get(case).json()["undo"]) == (2, None)


def test_the_viewer_shows_the_slice_that_it_names_and_measures_it(server, page, case, two_nodules):
    volume, caption = two_nodules[0], page.locator("#axial .caption")
    grid = volume.grid

    def assert_shows(pane, values, window=(-1350, 150)):
        expected = np.interp(values, window, (0, 255)).ravel()
        until(lambda: np.abs(greys(page, pane) - expected).max() < 0.6, seconds=20)

    level, row, column = grid.to_index(two_nodules[1].centre_mm.round(1)).round().astype(int).tolist()
    assert_shows("coronal", volume.voxels[::-1, row])
    assert_shows("sagittal", volume.voxels[::-1, :, column])
    page.evaluate("window.isCut = true")
    page.click("#soft")
    page.keyboard.press("PageUp")
    x, y = spot(page, grid.to_patient([0, 20, 15]), grid)
    page.mouse.move(x, y)
    page.keyboard.down("Shift")
    page.mouse.wheel(100, 0)
    page.keyboard.up("Shift")
    expect(caption).to_contain_text(f"axial {level - 8} /")
    assert_shows("axial", volume.voxels[level - 9], (-160, 240))
    expect(page.locator("#axial .readout")).to_have_text(f"{volume.voxels[level - 9, 20, 15]} HU · W 400 L 40")
    page.keyboard.press(".")
    expect(page.locator("#toast")).to_have_text("The server cannot be reached. Check the network, and try again.")
    page.evaluate("window.isCut = false")

    for key in "lm":
        page.keyboard.press(key)
    assert_shows("axial", volume.voxels[level - 11 : level - 6].max(axis=0))
    drag(page, (x, y), (x + 100, y), "right")
    expect(page.locator("#axial .readout")).to_contain_text("W 2093 L -600")
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    until(lambda: spot(page, grid.to_patient([0, 0, 0]), grid)[0] < page.locator("#axial").bounding_box()["x"], 20)
    assert spot(page, grid.to_patient([0, 20, 15]), grid) == pytest.approx((x, y), abs=1.5)

    for key in "02r":
        page.keyboard.press(key)
    expect(page.locator("#nodule h2")).to_have_text("Nodule 2")
    drag(page, *(spot(page, np.add(SMALL, shift), grid) for shift in ([-3, -4, 0], [3, 4, 0])))
    page.click("#use-diameter_mm")
    expect(page.locator("#sizes")).to_contain_text("given")
    assert server.client.get(case).json()["nodule_inputs"][1]["diameter_mm"] == pytest.approx(10, abs=0.2)


def test_the_earlier_scan_scrolls_along_and_a_match_is_corrected(server, page, two_nodules):
    volume, large, _ = two_nodules
    for year, own in ((2023, volume.crop(np.s_[4:32, 0:65, 0:60])), (2024, volume)):
        slices = ct_slices(own, **JANE, StudyDate=f"{year}0101")
        case = server.add(as_files([*slices, reader_seg(slices, bayeslung.read_outline(large, own))]))["id"]
    page.goto(f"{server.link}&case={case}")
    page.click("#toggle-earlier")
    expect(page.locator("#earlier .chosen")).to_have_count(1)
    page.keyboard.press("Shift+PageDown")
    expect(page.locator("#axial .chosen")).to_have_count(0)
    expect(page.locator(".loading")).to_have_count(0)
    assert greys(page, "earlier") == greys(page, "axial")
    expect(page.locator("#growth-chart circle")).to_have_count(2)
    page.select_option("#match", "new")
    expect(page.locator("#since h3")).to_have_text("Since the earlier scan: new")
    page.fill("#field-prior_days", "a year")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Not saved: The days between must be a whole number.")


def test_a_signed_case_that_then_fails_still_opens_its_report_and_warns_before_deletion(server, page, two_nodules):
    slices = ct_slices(two_nodules[0], PatientID="")
    case = server.add(as_files(slices[:20]))["id"]
    server.client.post(f"/api/cases/{case}/sign", json={"name": "Roe, Ann"}).raise_for_status()
    server.client.post("/api/cases", files=as_files(slices[24:]))
    assert server.settled(case, revision=2)["status"] == "failed"
    page.goto(f"{server.link}&case={case}")
    expect(page.locator("#standing")).to_have_text("Changed since signed")
    with page.expect_popup() as opened:
        page.click("#absent #signed-0")
    expect(opened.value.locator("body")).to_contain_text("Signed by Roe, Ann")

    page.click("#absent a")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.click(f"#delete-{case}")
    assert asked == ["Delete Doe, Jane and all of its files, with its signed report?"]


def test_the_list_pages_deletes_hides_and_opens_in_a_new_tab(server, page):
    for number in range(100):
        server.client.post("/api/cases", files=[("files", (f"paged{number}.txt", b"x"))], data={"label": " "})
    last = server.add([("files", ("paged-last.txt", b"x"))])
    page.goto(server.link.partition("#")[0])
    page.fill("#token", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#login")).to_contain_text("That token is not known here")
    page.fill("#token", server.link.partition("=")[2])
    page.keyboard.press("Enter")
    page.locator("#search").press_sequentially("paged")
    expect(page.locator("#count")).to_have_text("1 to 100 of 101")
    page.click("#next")
    expect(page.locator("#cases a")).to_have_text(["paged0.txt"])
    gone = page.locator("#cases a").get_attribute("href")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#cases button")
    page.click("#toast-action")
    page.click("#cases button")
    expect(page.locator("#count")).to_have_text("1 to 100 of 100")

    page.click("#hide")
    expect(page.locator(f"#open-{last['id']}")).to_have_text(f"Case {last['id'][:6]}")
    assert "paged" not in page.content()
    tab = page.context.new_page()
    tab.goto(page.url + gone)
    expect(tab.locator("#absent")).to_contain_text("It may have been deleted")
    tab.click("#sign-out")
    expect(page.locator("#login")).to_be_visible()


def test_leaving_during_an_upload_warns(server, page):
    page.goto(server.link)
    page.route("**/api/cases", lambda route: None)
    page.click("#search")
    page.set_input_files("#files", {"name": "study.zip", "mimeType": "application/zip", "buffer": b"x"})
    expect(page.locator("#uploads")).to_contain_text("study.zip")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()
