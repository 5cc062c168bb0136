"""Each new study is searched, and what the search finds reaches the PACS only when it was asked for."""

from dataclasses import replace

import pytest
from desk import Desk
from making import ct_slices, reader_seg, with_ball

from bayeslung.assessing.pipeline import Reading
from bayeslung.assessing.search_results import Detection, Possible
from bayeslung.assessing.searching import Searched
from bayeslung.dashboard.results import SENT, SENT_UNSEARCHED

SECOND = (80, 20, 10)


@pytest.fixture
def slices(chest):
    return ct_slices(with_ball(chest.volume, SECOND, 9)[0])


def test_findings_wait_for_the_button_and_are_unread_until_confirmed(pacs, slices, tmp_path):
    desk = Desk(tmp_path / "data", searches=True)
    case = desk.receive(slices[:-1])
    first, second = desk.nodules(case)
    assert (first["origin"], pacs.stored) == ("detected", [])
    assert desk.get(case)["words"]["alerts"][-1].startswith("Unread: nodules 1 and 2")

    desk.ask("POST", f"{case}/nodules/{first['id']}/confirm")
    desk.ask("DELETE", f"{case}/nodules/{second['id']}")
    desk.receive(slices[-1:])
    assert [(one["id"], one["detection"]["confirmed"]) for one in desk.nodules(case)] == [(first["id"], True)]
    assert pacs.stored == []
    desk.ask("POST", f"{case}/send")
    assert pacs.of("SEG")[0].SegmentSequence[0].SegmentAlgorithmType == "AUTOMATIC"
    assert "Unread" not in str(pacs.of("SR")[0])


def test_a_readers_mask_still_goes_by_itself_and_without_the_search(pacs, chest, slices, tmp_path):
    desk = Desk(tmp_path / "data", searches=True)
    case = desk.receive([*slices, reader_seg(slices, chest.nodule)])
    assert [one["origin"] for one in desk.nodules(case)] == ["mask", "detected"]
    assert [len(one.SegmentSequence) for one in pacs.of("SEG")] == [1]
    assert desk.get(case)["message"] == SENT_UNSEARCHED
    desk.receive(slices[:1])
    assert len(pacs.stored) == 2
    assert desk.ask("POST", f"{case}/send")["message"] == SENT
    assert [len(one.SegmentSequence) for one in pacs.of("SEG")] == [1, 2]


def test_a_site_can_have_them_sent_as_unread(pacs, slices, tmp_path):
    desk = Desk(tmp_path / "data", searches=True, sends_unread=True)
    case = desk.receive(slices)
    (report,) = pacs.of("SR")
    assert report.VerificationFlag == "UNVERIFIED"
    assert any(one.keyword == "TextValue" and one.value.startswith("Unread") for one in report.iterall())
    assert desk.get(case)["message"] == SENT


def test_a_click_on_a_proposal_takes_its_place(pacs, slices, tmp_path):
    desk = Desk(tmp_path / "data", searches=True)
    case = desk.upload(slices)
    first, second = (one["id"] for one in desk.nodules(case))
    desk.patch(f"{case}/nodules/{first}", inputs={"margin": "smooth"})
    assert desk.click(case, [-72, 12, 52]) == first
    assert [(one["id"], one["origin"]) for one in desk.nodules(case)] == [(second, "detected"), (first, "click")]
    assert desk.get(case)["nodule_inputs"] == [{}, {"margin": "smooth"}]


def test_a_dismissed_possible_nodule_leaves_the_report_until_it_proves_larger(pacs, two_nodules, tmp_path, monkeypatch):
    bowel = Possible(centre_mm=[-60, 30, 70], image=None, diameter_mm=26, detection=Detection(0.15, 0.1, 0.3))
    small = replace(bowel, centre_mm=[-50, 30, 40], diameter_mm=5)
    found = [bowel, small]
    monkeypatch.setattr(Reading, "search", lambda *_: Searched(possible=found))
    desk, slices = Desk(tmp_path, searches=True), ct_slices(two_nodules[0])
    case = desk.receive(slices[:-2])

    def listed():
        return [one["diameter_mm"] for one in desk.get(case)["assessment"]["possible"]]

    assert (listed(), "a possible nodule of 26 mm" in desk.review(case)) == ([26, 5], True)
    for status in (200, 409):
        desk.ask("POST", f"{case}/possible/dismiss", status, json={"at": bowel.centre_mm})
    assert (listed(), desk.review(case)) == ([5], "")
    for step, expected in (("undo", [26, 5]), ("redo", [5])):
        desk.ask("POST", f"{case}/{step}")
        assert listed() == expected

    found[0] = replace(bowel, centre_mm=[-60, 31, 71], diameter_mm=27)
    desk.receive(slices[-2:-1])
    desk.ask("POST", f"{case}/sign", json={"name": "Roe"})
    assert (listed(), desk.get(f"{case}/report").count(b"Possible, and not assessed")) == ([5], 1)
    found[0] = replace(bowel, diameter_mm=35)
    desk.receive(slices[-1:])
    assert (listed(), desk.get(case)["reading"]) == ([35, 5], "changed")
