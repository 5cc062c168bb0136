"""The pictures and figures of `docs/first-study.md`: `python -m recipes.first_study`.

It reads LIDC-IDRI-0001 in the dashboard as that page does, and prints the text of each picture.
"""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from making import installed
from PIL import Image
from playwright.sync_api import Page, ViewportSize, expect, sync_playwright
from serving import serving

from recipes import DATA, ROOT

_PICTURES = ROOT / "docs/first-study"
_CT_SERIES = "LIDC-IDRI-0001/*/3000566.*"  # without the radiologists' outlines, so that the search finds the nodule
_MADE_UP_AGE = "67"
_MADE_UP_CHOICES = {"sex": "F", "smoking": "former", "setting": "screening"}

_LIST_WINDOW = ViewportSize(width=1400, height=375)
_CASE_WINDOW = ViewportSize(width=1400, height=900)
_REPORT_WINDOW = ViewportSize(width=1100, height=1700)
_JPEG_QUALITY = 80
_COLOURS = 128  # of a palette's 256; the rest are greys
_ZOOM_STEPS, _TIGHTER_STEPS = 6, 2
_PATIENCE_MS = 180_000


def unpack_series(folder: Path) -> Path:
    """The folder of the CT slices."""
    with zipfile.ZipFile(DATA / "scans/lidc-0001-dicom.zip") as archive:
        archive.extractall(folder)
    (series,) = folder.glob(_CT_SERIES)
    return series


def with_palette(picture: Image.Image) -> Image.Image:
    """Half of the palette is kept for greys. Otherwise the CT slices would show bands."""
    colours = picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).getpalette() or []
    greys = [level for level in range(1, 256, 2) for _ in "RGB"]
    palette = Image.new("P", (1, 1))
    palette.putpalette(greys + colours)
    return picture.quantize(palette=palette, dither=Image.Dither.NONE)


def save_picture(page: Page, path: Path, text_selector: str) -> None:
    """Save the window as a JPEG or a palette PNG, and print the text of one part of it."""
    expect(page.locator(".loading")).to_have_count(0)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    if path.suffix == ".png":
        with_palette(picture).save(path, optimize=True)
    else:
        picture.save(path, quality=_JPEG_QUALITY, optimize=True)
    print(f"--- {path.name}\n{page.inner_text(text_selector)}\n")


@contextmanager
def saved(page: Page) -> Iterator[None]:
    """Wait until the server has answered the change that is made within."""
    with page.expect_response(lambda response: response.request.method == "PATCH") as answer:
        yield
    answer.value.finished()


def add_study(page: Page, series: Path) -> None:
    page.set_viewport_size(_LIST_WINDOW)
    page.set_input_files("#folder", series)
    expect(page.locator("#cases")).to_contain_text("Unread")
    save_picture(page, _PICTURES / "worklist.png", "#worklist")


def accept_nodule(page: Page) -> None:
    page.set_viewport_size(_CASE_WINDOW)
    page.click("#cases a")
    expect(page.locator(".plane .chosen")).to_have_count(3)
    save_picture(page, _PICTURES / "found.jpg", "#panel")
    page.keyboard.press("y")
    expect(page.locator("#unread")).to_have_count(0)


def dismiss_possible_nodule(page: Page) -> None:
    """Go to the candidate under the threshold, dismiss it, and go back to the nodule."""
    page.keyboard.press("v")
    page.click("#show-possible-0")
    print(page.inner_text("#possible-nodules"))
    page.click("#dismiss-possible-0")
    expect(page.locator("body")).to_contain_text("Possible (0)")
    expect(page.locator("#toast p")).to_have_count(0)
    page.keyboard.press("v")
    page.keyboard.press("1")


def enter_facts(page: Page) -> None:
    with saved(page):
        page.fill("#field-age", _MADE_UP_AGE)
        page.press("#field-age", "Enter")
    for name, choice in _MADE_UP_CHOICES.items():
        with saved(page):
            page.select_option(f"#field-{name}", choice)
    expect(page.locator("#next-step .step")).to_have_count(1)
    page.locator("#own-advice").evaluate("advice => advice.scrollIntoView()")
    save_picture(page, _PICTURES / "risk.jpg", "#panel")


def tighten_outline(page: Page) -> None:
    page.locator("#axial").focus()
    for _ in range(_ZOOM_STEPS):
        page.keyboard.press("+")
    for _ in range(_TIGHTER_STEPS):
        sizes = page.text_content("#sizes")
        page.keyboard.press(",")
        expect(page.locator("#sizes")).not_to_have_text(sizes)
    page.locator("#person").evaluate("fields => fields.scrollIntoView()")
    save_picture(page, _PICTURES / "outline.jpg", "#panel")


def sign(page: Page) -> None:
    page.keyboard.press("g")
    page.fill("#signing-name", "Doe, Jane")
    page.fill("#signing-comment", "Teaching case. The age, sex, smoking and setting are made up.")
    save_picture(page, _PICTURES / "signing.jpg", "#signing")
    page.click("#signing-sign")
    expect(page.locator("#standing")).to_contain_text("Signed")


def open_report(page: Page) -> None:
    with page.expect_popup() as opened:
        page.click("#report")
    report = opened.value
    report.set_viewport_size(_REPORT_WINDOW)
    expect(report.locator("body")).to_contain_text("Impression")
    save_picture(report, ROOT / "docs/report.png", "body")


def main() -> None:
    _PICTURES.mkdir(exist_ok=True)
    expect.set_options(timeout=_PATIENCE_MS)
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=installed("chromium")) as browser,
    ):
        series = unpack_series(Path(folder))
        page = browser.new_page()
        page.goto(server.link)
        add_study(page, series)
        accept_nodule(page)
        dismiss_possible_nodule(page)
        enter_facts(page)
        tighten_outline(page)
        sign(page)
        open_report(page)


if __name__ == "__main__":
    main()
