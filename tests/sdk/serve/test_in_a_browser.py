"""The served pages as a clinician uses them, on a PC and on a phone."""

import re
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lungsdk.clinic import status
from lungsdk.clinic.heartbeat import Heartbeat
from lungsdk.clinic.store.reads import Read
from support.dicoms import ct_slices, dicom, save, save_series
from support.made_up import fill, made_up_case
from support.node import LOOPBACK, send
from support.phantoms import drawn_film
from support.web import free_port, served

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

HOSTILE = "<img src=x onerror=alert(1)></script></textarea>\"'{{7*7}}"
FIELDS = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "AccessionNumber")


@pytest.fixture(params=[(1366, 768), (390, 844)], ids=["PC", "phone"])
def page(browser, request):
    """No test may raise a script's fault, run foreign script, or call anything but its server."""
    size = dict(zip(("width", "height"), request.param, strict=True))
    faults, addresses = [], []
    with browser.new_context(viewport=size, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert faults == []
    assert [each for each in addresses if not re.match("http://127.0.0.1:|file:|data:", each)] == []
    assert [each for each in addresses if re.search("(?i)jos[eé%]|P-0|onerror", each) and each[:5] != "data:"] == []


def names(page):
    return page.locator("a.row .name")


def put(site, *cases):
    for case in cases:
        site.store.put(case)


def open_case(page, site, case):
    page.goto(site.link)
    page.goto(f"{site.url}/cases/{case.id}")


def film_box(page):
    return SimpleNamespace(**page.locator("#pane .film").bounding_box())


def assert_fits(page):
    """Nothing has to be scrolled sideways."""
    overflow = "all => Math.max(...all.map(each => each.scrollWidth - each.clientWidth))"
    assert page.locator("html, main").evaluate_all(overflow) == 0


def test_the_list_is_in_order_by_state_and_day_and_filters(page, site):
    put(
        site,
        made_up_case(1, "flagged", 1, 0.99, patient_name="Yesterday"),
        made_up_case(2, "flagged", 0, 0.6, patient_name="Weak"),
        made_up_case(3, "flagged", 0, 0.9, patient_name="Strong"),
        replace(made_up_case(4, patient_name="Clear"), film="1" * 32),
        replace(made_up_case(5, patient_name="Sampled"), film="0" * 32),
        made_up_case(6, "not assessed", patient_name="Refused"),
    )
    page.goto(site.link)
    expect(names(page)).to_have_text(["Strong", "Weak", "Yesterday", "Refused", "Sampled", "Clear"])
    expect(page.locator("#flagged h3")).to_contain_text(["Today", "Yesterday"])
    assert "token" not in page.url
    assert_fits(page)
    page.locator("#tabs").get_by_role("link", name="Flagged 3").click()
    expect(names(page)).to_have_text(["Strong", "Weak", "Yesterday"])
    page.get_by_label("Day").fill(time.strftime("%Y-%m-%d", time.localtime(time.time() - 86400)))
    expect(names(page)).to_have_text(["Yesterday"])
    page.go_back()
    expect(names(page)).to_have_text(["Strong", "Weak", "Yesterday"])
    expect(page.get_by_label("Day")).to_have_value("")


def test_a_search_stays_live_and_outlasts_back(page, site):
    put(site, made_up_case(1, patient_name="García José", accession="ACC-4711"), made_up_case(2, patient_name="Li Wei"))
    page.goto(site.link)
    box = page.get_by_role("searchbox")
    box.fill("nobody")
    expect(page.get_by_text("No case matches")).to_be_visible()
    for typed in ("acc-4711", "jose"):
        box.fill(typed)
        expect(names(page)).to_have_text(["García José"])
    put(site, made_up_case(3, "flagged", patient_name="Rossi Jose"), made_up_case(4, "flagged", patient_name="Rao Mei"))
    expect(names(page)).to_have_text(["Rossi Jose", "García José"])
    expect(box).to_be_focused()
    names(page).first.click()
    expect(page.get_by_role("heading", name="Rossi Jose")).to_be_visible()
    page.go_back()
    expect(box).to_have_value("jose")
    expect(names(page)).to_have_text(["Rossi Jose", "García José"])


def test_no_row_moves_from_under_the_pointer_and_none_is_stale(page, site):
    wrong, held = made_up_case(1, "flagged", score=0.6, patient_name="Wrong"), made_up_case(2, "flagged", score=0.7)
    put(site, wrong, held)
    page.goto(site.link)
    row = page.locator(f"#case-{held.id}")
    row.hover()
    top = row.bounding_box()["y"]
    right = replace(made_up_case(3, "flagged", score=0.6, patient_name="Right"), film=wrong.film)
    with site.store.transaction():
        put(site, replace(wrong, superseded=True), right, *(made_up_case(n, "flagged", score=0.9) for n in range(4, 9)))
    expect(names(page)).to_have_count(7)
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    expect(names(page).last).to_have_text("Right")
    page.get_by_role("button", name="new above").click()
    expect(names(page).first).to_be_in_viewport()
    expect(page).to_have_title("(7) Worklist")


def test_trouble_is_said_plainly(page, tmp_path, film_worker, monkeypatch):
    with served(tmp_path, film_worker) as site:
        site.store.note(pacs="PACS@127.0.0.1:1")
        heartbeat = Heartbeat(tmp_path)
        heartbeat.beat()
        put(site, replace(made_up_case(1), superseded=True, misfiled=True, check_pacs=True))
        page.goto(site.link)
        expect(page.get_by_role("alert")).to_have_count(0)
        page.get_by_text("Check the PACS").click()
        page.get_by_role("button", name="I have checked").click()
        expect(page.get_by_text("Check the PACS")).to_have_count(0)
        heartbeat.stop()
        site.store.note(sending_problem="The PACS does not answer.")
        monkeypatch.setattr(status, "LOW_DISK_BYTES", 2**62)
        expect(page.get_by_role("alert")).to_contain_text(
            ["node has stopped", "PACS does not answer", "disk is nearly"]
        )
    expect(page.get_by_text("lost its server")).to_be_visible()
    with served(tmp_path, film_worker, site.call.port):
        expect(page.get_by_text("lost its server")).to_be_hidden()


def test_the_node_serves_its_own_list_and_its_end_shows_in_the_folders_too(page, release):
    port = free_port()
    command = f"-m lungsdk listen --out cases --port {port} --web-port 0 --model bundles/film".split()
    with subprocess.Popen([sys.executable, *command], cwd=release, stdout=subprocess.PIPE, text=True) as node:
        try:
            link = node.stdout.readline().split()[-1]
            page.goto(link)
            send((LOOPBACK, port), drawn_film(release, 1, PatientName="Okafor^Grace"))
            names(page).get_by_text("Okafor Grace").click()
            expect(page.locator("#pane .mark")).to_be_visible()
            page.goto((release / "cases/index.html").as_uri())
            expect(page.get_by_text("node has stopped")).to_be_hidden()
        finally:
            node.terminate()
    page.reload()
    expect(page.get_by_text("node has stopped")).to_be_visible()
    assert_fits(page)


def test_reading_through_the_list(page, site, film):
    site.assess(*(film(number, PatientName=f"Patient^{number}") for number in (1, 2, 3)))
    page.goto(site.link)
    first, second, third = names(page).all_inner_texts()
    names(page).first.click()
    page.get_by_label("Nodule", exact=True).check()
    page.get_by_label("The patient was referred").check()
    page.get_by_label("Note").press_sequentially("no pain")  # none of these is a shortcut here
    page.get_by_label("Your name").fill("Ann")
    page.get_by_role("button", name="Save and next").click()
    heading = page.get_by_role("heading", level=1)
    expect(heading).to_have_text(second)
    expect(page.get_by_label("Your name")).to_have_value("Ann")
    for key, name in (("n", third), ("p", second), ("p", first)):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(heading).to_have_text(name)
    page.get_by_label("Unsure").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#reads li")).to_contain_text([re.compile(r"Unsure, referred\s+by Ann, 2"), "no pain"])
    expect(page.locator("#openings li").first).to_contain_text("Ann")
    page.get_by_role("link", name="Worklist").click()
    expect(page.locator("#flagged .name")).to_have_text([second, third])
    expect(page.locator("#read a.row")).to_contain_text(["Read as unsure, referred"])


def test_a_read_that_cannot_be_saved_is_not_lost(page, tmp_path, film_worker):
    with served(tmp_path, film_worker) as site:
        put(site, case := made_up_case(1, "flagged"))
        open_case(page, site, case)
    page.get_by_label("No nodule").check()
    page.get_by_label("Your name").fill("Ann")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("The read was not saved")).to_be_visible()
    with served(tmp_path, film_worker, site.call.port):
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator("#reads li")).to_contain_text(["No nodule"])


def test_the_film_by_mouse_touch_and_keys(page, site, release):
    pixels = np.kron(drawn_film(release, 1).pixel_array, np.ones((9, 9), np.uint8))
    (case,) = site.assess(save(dicom(pixels), release / "large.dcm"))
    open_case(page, site, case)
    picture, mark = page.locator("#pane img"), page.locator("#pane .mark rect").first
    assert picture.evaluate("img => img.naturalWidth") == pixels.shape[1] > 1500
    assert_fits(page)

    def assert_mark_is_on_the_nodule():
        film, box, (x0, y0, x1, y1) = film_box(page), mark.bounding_box(), case.result["findings"][0]["box"]
        centre = (box["x"] + box["width"] / 2 - film.x, box["y"] + box["height"] / 2 - film.y)
        scale = film.width / pixels.shape[1]
        assert centre == pytest.approx((scale * (x0 + x1) / 2, scale * (y0 + y1) / 2), abs=1.5)

    assert_mark_is_on_the_nodule()
    whole = film_box(page)
    x, y = whole.x + whole.width / 2, whole.y + whole.height / 2
    page.keyboard.press("1")
    before = film_box(page)
    assert before.width == pytest.approx(pixels.shape[1], abs=1)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y + 30)
    page.mouse.up()
    page.keyboard.press("ArrowLeft")
    assert (film_box(page).x - before.x, film_box(page).y - before.y) == pytest.approx((110, 30), abs=1)
    page.mouse.wheel(0, -100)
    page.wait_for_function(f"document.querySelector('#pane .film').clientWidth > {before.width + 1}")
    assert_mark_is_on_the_nodule()

    page.get_by_role("button", name="Reset").click()
    page.locator("#pane").scroll_into_view_if_needed()
    fingers = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert film_box(page).width == pytest.approx(3 * whole.width, rel=0.05)

    page.keyboard.press("b")
    page.get_by_label("Contrast").fill("1")
    page.get_by_role("button", name="Invert").tap()
    expect(picture).to_have_css("filter", re.compile(r"invert\(1\) brightness\(1.07\d*\) contrast\(2\)"))
    page.mouse.move(x, y)
    page.mouse.down(button="right")
    page.mouse.move(x - 60, y)
    page.mouse.up(button="right")
    expect(page.get_by_label("Contrast")).to_have_value("0.8")
    page.keyboard.press("m")
    expect(mark).to_be_hidden()
    page.get_by_role("button", name="Marks").tap()
    expect(mark).to_be_visible()


def test_a_refused_film_is_shown_with_the_patients_earlier_one(page, site, film):
    person = {"PatientID": "7", "PatientBirthDate": "19600102"}
    _, refused, _ = site.assess(
        film(1, StudyDate="20240101", **person),
        film(2, StudyDate="20250101", ViewPosition="LL", **person),
        film(3, StudyDate="20260101", **person),
    )
    open_case(page, site, refused)
    expect(page.locator(".patient")).to_contain_text(refused.result["reason"]["message"])
    page.wait_for_function("[...document.querySelectorAll('.pane img')].every(img => img.naturalWidth)")
    expect(page.locator(".pane figcaption")).to_contain_text(["This film, 2025-01-01", "Earlier film, 2024-01-01"])
    page.get_by_role("button", name="Beside").first.click()
    expect(page.locator("#beside")).to_contain_text("Later film, 2026-01-01")


def test_ct_has_views_measurements_and_slices(page, site, cli, tmp_path):
    centres = np.array([(20, 35, 50), (44, 25, 14)])

    def hu_at(points):
        return -850 + 870 * (((points[..., None, :] - centres) ** 2).sum(-1).min(-1) < 6**2)

    series = save_series(ct_slices(hu_at, [(0, 0, z) for z in range(0, 66, 2)]), tmp_path / "series")
    cli("infer", series, "--model", "ct-nodule", "--at", "20,35,50", "--at", "44,25,14", "--out", site.folder)
    open_case(page, site, next(site.store.current()))
    expect(page.locator(".lightbox .views img")).to_have_count(2)
    expect(page.locator(".findings li")).to_contain_text(["mm3", "mm3"])
    under_mark = """() => {
        const image = document.querySelector("#pane img"), ring = document.querySelector(".mark.near rect").getBBox();
        const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return canvas.getImageData(ring.x + ring.width / 2, ring.y + ring.height / 2, 1, 1).data[0];
    }"""
    number = page.locator("#slice-number")
    expect(number).to_have_text("8")
    assert page.evaluate(under_mark) > 200
    page.locator(".findings button").last.click()
    expect(number).to_have_text("26")
    assert page.evaluate(under_mark) > 200
    page.locator("#pane").hover()
    page.mouse.wheel(0, 100)
    expect(number).to_have_text("27")
    page.keyboard.press("PageUp")
    expect(number).to_have_text("26")
    page.get_by_label("Slice", exact=True).fill("17")
    expect(page.locator(".mark.near")).to_have_count(0)
    assert_fits(page)
    assert page.pdf().count(b"/Type /Page\n") == 1


def test_hostile_text_stays_text_and_a_referral_is_one_page(page, site, release):
    hostile = dict.fromkeys(FIELDS, HOSTILE + "W" * 150)
    paths = [save(drawn_film(release, number, **hostile), release / f"<b onclick=x>{number}.dcm") for number in (1, 2)]
    case, _ = site.assess(*paths)
    site.store.put(replace(case, result=case.result | {"findings": case.result["findings"][:1] * 20}))
    site.store.reads.add(case, Read("nodule", True, (HOSTILE + "\n") * 30, HOSTILE, time.time()))
    site.store.put(replace(made_up_case(3), patient=case.patient, superseded=True, misfiled=True, check_pacs=True))
    page.goto(site.link)
    page.get_by_role("searchbox").fill(HOSTILE)
    expect(page.locator("#rows a.row")).to_have_count(2)
    static = [(site.folder / name).as_uri() for name in ("index.html", case.page)]
    for address in (site.url, *static, f"{site.url}/cases/{case.id}"):
        page.goto(address)
        assert (HOSTILE in page.inner_text("body"), page.locator("img[src=x], b[onclick]").count()) == (True, 0)
        assert ("onerror" in page.title(), page.locator("html").evaluate("html => html.scrollWidth > innerWidth")) == (
            0,
            0,
        )
        if "cases" in address.rsplit("/", 2)[1]:
            assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")] == [1, 1]
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
    sheet, signed, picture = (page.locator(each).bounding_box() for each in (".sheet", ".sheet .notice", ".sheet img"))
    assert signed["y"] + signed["height"] <= sheet["y"] + sheet["height"]
    assert picture["height"] > 150


def test_the_figures_show_a_drifting_scanner(page, site):
    fill(site.store, 600, a_day=20)
    with site.store.transaction():
        put(site, *(made_up_case(number, "not assessed") for number in range(1000, 1040)))
        for case in site.store.current():
            if case.section == "flagged" or (case.is_sampled and case.score):
                site.store.reads.add(
                    case, Read("nodule" if case.section == "flagged" else "no nodule", False, "", "A", 0)
                )
    page.goto(site.link)
    page.get_by_role("link", name="Figures").click()
    expect(page.locator("tbody tr").first.locator("[data-title='Not assessed']")).to_contain_text("higher")
    expect(page.locator("#sensitivity b")).to_have_text("100%")
    assert_fits(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export the reads").click()
    assert download.value.suggested_filename == "reads.zip"
    page.get_by_role("button", name="Sign out").click()
    assert page.goto(site.url).status == 401
