"""From images to the advice that a user sees."""

import json
import re

import numpy as np
import pytest
from desk import LARGE, SMALL, Desk
from making import JANE, ct_slices, installed, program, reader_seg, save_slices, with_ball
from playwright.sync_api import sync_playwright

import bayeslung
from bayeslung import InputError, assess
from bayeslung.assessing.chosen_models import Models
from bayeslung.datasets.phantom import chest_phantom

PERSON = {"age": 65, "sex": "F", "smoking": "former"}
EMPTY = [-60.0, 30.0, 70.0]


@pytest.fixture(scope="module")
def lung():
    return chest_phantom((280, 333, 453), nodule_mm=0.1).volume.crop(np.s_[155:230, 135:230, 85:180])


def followed(then, now, days, how):
    """Each scan comes with its outline."""
    ways = {"masks": {"mask": now[1], "prior_mask": then[1]}, "mask": {"mask": now[1]}, "click": {"at": LARGE}}
    dates = {"date": str(np.datetime64("2020-01-01") + np.timedelta64(days, "D")), "prior_date": "2020-01-01"}
    return assess(now[0], prior=then[0], **ways[how], **dates, **PERSON).nodules[0]


@pytest.mark.parametrize("how", ["masks", "mask", "click"])
def test_ground_glass_that_gains_a_core_is_growing(lung, how):
    then = with_ball(lung, LARGE, 16, -600)
    nodule = followed(then, (with_ball(then[0], LARGE, 5.5)[0], then[1]), 365, how)
    assert (nodule.growth.change, nodule.measurements["density"]) == ("growing", "part-solid")
    assert [advice.months for advice in nodule.guidelines] == [(0, 0), (0, 0)]
    assert nodule.risk.mean > followed(then, then, 365, how).risk.mean


@pytest.mark.parametrize("how", ["masks", "click"])
@pytest.mark.parametrize(
    ("sizes", "days", "change", "category", "months"),
    [
        ((12.4, 14.2), 365, "growing", "4B", (0, 0)),
        ((7, 7), 182, "unchanged", "2", (12, 18)),
        ((9.5, 9.5), 1095, "stable", "2", None),
        ((13, 10.3), 100, "smaller", "3", (6, 9)),
    ],
)
def test_change_and_time_set_the_step(lung, how, sizes, days, change, category, months):
    nodule = followed(*(with_ball(lung, LARGE, size) for size in sizes), days, how)
    screening, incidental = nodule.guidelines
    assert (nodule.growth.change, screening.category, incidental.months) == (change, category, months)
    assert nodule.inputs["nlst-risk"].used["change"] == {"smaller": "no-prior", "unchanged": "no-prior"}.get(
        change, change
    )


def test_the_most_suspicious_nodule_leads_and_each_is_of_its_own_kind(lung):
    volume, glass = with_ball(lung, SMALL, 8, -600)
    volume, solid = with_ball(volume, LARGE, 26)
    both = assess(volume, mask=[glass, solid], inputs={"2:margin": "spiculated"}, **PERSON)
    alone = assess(volume, mask=solid, inputs={"margin": "spiculated"}, **PERSON)
    assert [(one.nodule, one.next_step) for one in both.next_step] == [(2, one.next_step) for one in alone.next_step]
    assert both.nodules[0].guidelines[1].category.startswith("one ground-glass")
    assert both.text.impression.startswith("The most suspicious of 2 nodules is nodule 2: a spiculated solid nodule")


def test_of_two_equally_urgent_steps_the_sooner_is_the_studys(two_nodules):
    glass = {"1:density": "ground-glass", "1:diameter_mm": 28, "1:margin": "spiculated", "1:change": "stable"}
    solid = {"2:density": "solid", "2:diameter_mm": 7, "2:margin": "smooth", "2:change": "stable"}
    found = assess(two_nodules[0], mask=two_nodules[1:], inputs=glass | solid, setting="incidental", **PERSON)
    assert found.nodules[0].risk.mean > found.nodules[1].risk.mean
    assert [one.guidelines[0].months for one in found.nodules] == [(24, 24), (13, 19)]
    assert [(one.nodule, one.months) for one in found.next_step] == [(2, (13, 19))]


def test_the_mean_diameter_is_shown_as_lung_rads_takes_it(two_nodules):
    inputs = {"diameter_mm": 15, "short_diameter_mm": 14.9, "density": "solid", "margin": "smooth"}
    found = assess(two_nodules[0], mask=two_nodules[1], inputs=inputs)
    assert ("mean diameter of 15.0 mm" in found.text.findings, found.next_step[0].category) == (True, "4B")


def lidc(data, name):
    files = (data / "lidc" / kind / f"LIDC-IDRI-{name}.nii.gz" for kind in ("images", "masks"))
    return assess(next(files), mask=next(files), **PERSON)


def test_real_nodules_with_a_solid_core_and_with_calcium(data):
    mixed, calcified = lidc(data, "0402_R_10"), lidc(data, "0440_R_2")
    assert (mixed.nodules[0].measurements["density"], mixed.next_step[0].months) == ("part-solid", (0, 0))
    assert re.search(r"solid part measures 12\.\d mm", mixed.text.findings)
    assert (calcified.next_step[0].category, calcified.next_step[1].months) == ("1", None)
    assert all(lidc(data, name).next_step[0].category != "1" for name in ("0081_R_2", "0141_R_1", "0094_R_1"))


def test_only_a_nodule_near_a_more_urgent_step_is_flagged(lung):
    def ball(size):
        volume, outline = with_ball(lung, LARGE, size)
        return assess(volume, mask=outline, inputs={"margin": "smooth"}, setting="screening", **PERSON).nodules[0]

    near, clear, large = ball(7.6), ball(10.5), ball(28)
    assert (near.guidelines[0].category, near.guidelines[0].chances["4A"] > 0.2) == ("3", True)
    assert ("more urgent step" in near.review[0], clear.review, large.review) == (True, [], [])
    assert np.ptp(large.intervals["diameter_mm"]) < 13


def test_range_warnings_are_one_plain_sentence_and_none_is_for_a_hair(two_nodules):
    def review(**inputs):
        return assess(two_nodules[0], mask=two_nodules[1], inputs=inputs | {"margin": "spiculated"}).nodules[0].review

    assert review(age=77) == []
    (sentence,) = review(age=40, nodule_count=30)
    assert sentence.endswith("its model never met an age of 40 years and a nodule count of 30")


def test_the_risk_never_falls_as_a_nodule_gets_longer_and_an_absent_scan_is_no_reason(two_nodules):
    model = bayeslung.load_model("nlst-risk")
    for short_mm in (4, 6, 12, 24):
        sizes = {"diameter_mm": np.linspace(short_mm, 60, 12), "short_diameter_mm": short_mm}
        sizes |= {"density": "solid", "margin": "spiculated", "lobe": "RUL", "nodule_count": 1}
        assert (np.diff(model.predict(PERSON | sizes).mean[:, 1]) > 0).all()
    inputs = {"diameter_mm": 30, "short_diameter_mm": 6}
    (thin,) = assess(two_nodules[0], mask=two_nodules[1], inputs=inputs, **PERSON).nodules
    assert ("long and thin" in " ".join(thin.notes), len(thin.reasons)) == (True, 3)
    assert "change" not in [reason.input for reason in thin.reasons]


def test_a_typed_diameter_carries_through_and_is_marked(two_nodules):
    volume, large, _ = two_nodules
    measured = assess(volume, mask=large).nodules[0].measurements
    halved = assess(volume, mask=large, inputs={"diameter_mm": measured["diameter_mm"] / 2})
    (nodule,) = halved.nodules
    for name, ratio in (("short_diameter_mm", 2), ("solid_diameter_mm", 2), ("volume_mm3", 8)):
        assert (nodule.measurements[name], nodule.size_sources[name]) == (
            pytest.approx(measured[name] / ratio),
            "scaled",
        )
    assert ("as given" in halved.text.findings, "scaled to the given diameter" in str(halved)) == (True, True)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"solid_diameter_mm": 40}, "above the nodule's diameter"),
        ({"diameter_mm": 8, "solid_diameter_mm": 9}, "above the nodule's diameter"),
        ({"age": 50, "years_smoked": 51}, "age is only 50"),
        ({"age": 50, "years_smoked": 30, "years_quit": 25}, "add up to 55"),
        ({"smoking": "never", "cigarettes_per_day": 20}, "smoking is never"),
        ({"smoking": "current", "years_quit": 5}, "smoking is current"),
        ({"side": "right", "lobe": "LLL"}, "other side"),
        ({"density": "ground-glass", "solid_diameter_mm": 4}, "no solid part"),
        ({"density": "part-solid", "solid_diameter_mm": 0}, "is 0"),
        ({"juxtapleural": "yes", "pleural_contact": "no"}, "pleural_contact is no"),
    ],
)
def test_contradictions_are_refused(two_nodules, inputs, words):
    with pytest.raises(InputError, match=words):
        assess(two_nodules[0], mask=two_nodules[1], inputs=inputs)


def test_an_input_that_contradicts_the_image_is_flagged(phantom):
    (nodule,) = assess(phantom.volume, mask=phantom.nodule, inputs={"lobe": "LLL", "density": "ground-glass"}).nodules
    assert all(words in " ".join(nodule.review) for words in ("a solid part of", "lies in the right lung"))


def test_a_risk_model_gives_the_headline_in_words(two_nodules, patients, pacs, tmp_path):
    volume, large, _ = two_nodules
    shipped = assess(volume, mask=large, setting="incidental", **PERSON)
    assert "screening figure" in shipped.text.impression
    bayeslung.calibrate("nlst-risk", output=tmp_path / "clinic.bayeslung", prevalence=0.2)
    clinic = assess(
        volume, tmp_path, mask=large, setting="incidental", risk_model=tmp_path / "clinic.bayeslung", **PERSON
    )
    assert (clinic.risk_model, "screening figure" in str(clinic), clinic.nodules[0].models) == ("clinic", False, {})
    assert clinic.nodules[0].risk.mean > 1.5 * shipped.nodules[0].risk.mean

    table = patients[["size", "age"]].assign(lung_cancer=(patients.label == "malignant") * 1)
    own = bayeslung.train(table, target="lung_cancer", hidden=())
    expected = own.predict({"size": 12, "age": 65}).mean[0, 1]
    desk = Desk(tmp_path / "data", Models.load((), "cpu", own), guidelines=["bts"])
    slices = ct_slices(volume)
    words = desk.get(desk.upload([*slices, reader_seg(slices, large)], size="12", age="65"))["words"]
    risk = words["nodules"][0]["risk"]
    assert (risk["title"], risk["chance"]["estimate"]["mean"]) == (
        "Risk of lung cancer",
        pytest.approx(expected, abs=1e-5),
    )
    assert [advice["guideline"] for advice in words["next_step"]] == ["BTS 2015"]
    with pytest.raises(InputError, match="two classes"):
        assess(volume, mask=large, risk_model="lidc-suspicion")


def test_a_point_that_cannot_be_outlined_loses_no_other_and_moves_no_input(two_nodules):
    inputs = {"1:margin": "smooth", "2:margin": "spiculated"}
    found = assess(two_nodules[0], at=[EMPTY, LARGE, SMALL], inputs=inputs)
    assert [one.descriptors["margin"].source for one in found.nodules] == ["given", "learned"]
    assert found.nodules[0].measurements["margin"] == "spiculated"
    assert "(-60, 30, 70) mm could not be outlined" in found.text.impression
    with pytest.raises(bayeslung.NoNoduleError):
        assess(two_nodules[0], at=[EMPTY])


def test_the_text_is_in_every_output_and_locates_the_nodule(two_nodules, tmp_path):
    volume, large, _ = two_nodules
    slices = ct_slices(volume, SeriesNumber=7)
    for index, one in enumerate(slices):
        one.InstanceNumber = 100 - index
    found = assess(
        save_slices(slices, tmp_path / "ct"), tmp_path, mask=large, inputs={"lobe": "RUL"}, export=["dicom", "fhir"]
    )
    image = 100 - round(volume.grid.to_index(large.centre_mm)[0])
    assert f"right upper lobe (series 7, image {image})" in found.text.findings
    assert json.loads((tmp_path / "assessment.json").read_text())["text"] == vars(found.text)
    report = json.loads((tmp_path / "fhir.json").read_text())["entry"][-1]["resource"]
    outputs = [
        report["conclusion"],
        (tmp_path / "report.html").read_text(),
        program("dsrdump", "+Pl", tmp_path / "sr.dcm"),
    ]
    for line in (found.text.findings.splitlines()[0], found.text.impression.splitlines()[0]):
        assert all(line in output for output in outputs)


def test_on_a4_each_nodule_has_one_page_and_each_page_says_whose_it_is(desk, two_nodules, tmp_path):
    volume, *outlines = two_nodules
    prior = desk.upload(ct_slices(with_ball(volume, SMALL, 12, -860)[0], **JANE, StudyDate="20230101"))
    slices = ct_slices(volume, **JANE, StudyDate="20240301")
    case = desk.upload([*slices, *(reader_seg(slices, one) for one in outlines)], label="<b>x</b>", smoking="never")
    desk.patch(case, prior=prior, inputs={"age": 40, "family_history": "yes", "nodule_count": 3})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=installed("chromium")).new_page()
        page.set_content(desk.get(f"{case}/report").decode())
        page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
        shown = page.inner_text("body")
        paragraphs = (page.locator(".nodule p", has_text=text).first for text in ("is scored as", "It holds among"))
        note_size, meaning_size = (one.evaluate("one => getComputedStyle(one).fontSize") for one in paragraphs)
    assert note_size == meaning_size
    pages = [" ".join(text.split()) for text in program("pdftotext", tmp_path / "report.pdf", "-").split("\f")[:-1]]
    assert [("Measurements" in text, "Suspicion. Uses" in text) for text in pages] == [
        *[(False, False)] * 2,  # the summary, and then and now
        *[(True, True)] * 2,
    ]
    for text in pages:
        assert "Doe, Jane · ID 123 (NORTH) · born 1957-01-01 · <b>x</b>" in text
        assert "2024-03-01, compared with that of 2023-01-01" in text
    assert not re.search(r"[a-z]_[a-z]|\de[+-]\d|no-prior", shown)
