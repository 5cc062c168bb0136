"""A patient's studies find each other, in the worklist and in the PACS."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pydicom
import pytest
from desk import LARGE, SMALL, Desk
from making import JANE, TOM, ct_slices, encoded, reader_seg, with_ball
from pynetdicom import AE, evt
from pynetdicom import sop_class as services

from bayeslung.dashboard.arrivals import receive
from bayeslung.dashboard.scan_files import ScanFiles
from bayeslung.datasets.phantom import chest_phantom
from bayeslung.hospital.archive import earlier_chest_series
from bayeslung.hospital.dimse_archive import DimseArchive
from bayeslung.hospital.network import Node, start_receiver
from bayeslung.hospital.web_archive import WebArchive
from bayeslung.runtime.errors import BayeslungError
from bayeslung.scans.acquisition import Acquisition
from bayeslung.scans.patient import Patient, read_day
from bayeslung.scans.volume import Grid, Volume


@cache
def lung():
    return chest_phantom((140, 250, 340), nodule_mm=0.1).volume.crop((slice(80, 112), slice(105, 170), slice(68, 128)))


def screen(year, size, small=False, person=JANE, **attributes):
    """Its slices, and last a reader's SEG of the nodule."""
    volume = with_ball(lung(), SMALL, 8)[0] if small else lung()
    volume, outline = with_ball(volume, LARGE, size)
    slices = ct_slices(volume, **person | {"StudyDate": f"{year}0101"} | attributes)
    return [*slices, reader_seg(slices, outline)]


def history(desk, case):
    growth = desk.nodules(case)[0]["growth"]
    return growth and (growth["change"], [one["days"] for one in growth["history"]])


def test_studies_are_linked_by_date_in_whatever_order_they_come(desk):
    last = desk.upload(screen(2024, 14))
    desk.upload(screen(2023, 14, person=TOM))
    assert desk.get(last)["prior"] is None
    first = desk.upload(screen(2021, 9))
    middle = desk.upload(screen(2023, 13.8))
    assert [desk.get(case)["prior"] for case in (first, middle, last)] == [None, first, middle]
    assert history(desk, last) == ("growing", [365, 1095])
    assert len({desk.nodules(case)[0]["id"] for case in (first, middle, last)}) == 1
    assert b"1095 days ago" in desk.get(f"{last}/report")

    desk.ask("DELETE", first, 204)
    desk.work()
    assert history(desk, last) == ("stable", [365])
    desk.patch(last, prior=None)
    desk.upload(screen(2022, 9))
    assert (desk.get(last)["prior"], history(desk, last)) == (None, None)


def test_wide_pixels_do_not_make_a_stored_scans_slices_count_as_thick(tmp_path):
    affine = np.array([[0, 0, 0.9, 0], [0, 0.9, 0, 0], [0.5, 0, 0, 0], [0, 0, 0, 1]])
    volume = Volume(np.zeros((4, 4, 4), np.int16), Grid((4, 4, 4), affine), acquisition=Acquisition("axial", 0.5))
    files = ScanFiles(tmp_path / "1")
    files.save(volume, None)
    assert files.layout().slice_mm == 0.5


def test_a_received_follow_up_goes_to_the_pacs_under_the_earlier_tracking_uid(desk, pacs):
    desk.receive(screen(2023, 10))
    case = desk.receive(screen(2024, 14))
    assert history(desk, case) == ("growing", [365])
    assert len(pacs.of("SEG")) == 2
    assert len({one.SegmentSequence[0].TrackingUID for one in pacs.of("SEG")}) == 1


def test_an_id_that_went_out_stays_when_an_earlier_scan_comes(desk, pacs):
    case = desk.receive(screen(2024, 14))
    sent = desk.nodules(case)[0]["id"], pacs.of("SEG")[0].SegmentSequence[0].TrackingUID
    desk.upload(screen(2023, 10))
    assert history(desk, case) == ("growing", [365])
    assert (desk.nodules(case)[0]["id"], desk.dicom(case, "seg.dcm").SegmentSequence[0].TrackingUID) == sent


def test_a_nodule_marked_in_the_earlier_case_is_followed_into_the_later(desk):
    earlier, case = desk.upload(screen(2023, 14, small=True)), desk.upload(screen(2024, 14))
    nodule = desk.click(earlier, SMALL)
    desk.work()
    assert [gone["id"] for gone in desk.get(case)["assessment"]["resolved"]] == [nodule]
    desk.ask("DELETE", f"{earlier}/nodules/{nodule}")
    desk.work()
    assert desk.get(case)["assessment"]["resolved"] == []


def test_a_reader_corrects_a_match_and_the_ids_follow(desk):
    earlier, case = desk.upload(screen(2023, 14, small=True)), desk.upload(screen(2024, 14, small=True))
    small, large = desk.click(earlier, SMALL), desk.nodules(earlier)[0]["id"]
    desk.work()
    desk.click(case, SMALL)
    uids = [one.TrackingUID for one in desk.dicom(case, "seg.dcm").SegmentSequence]

    def matched(choice):
        nodules = desk.ask("PUT", f"{case}/nodules/1/earlier", json={"earlier": choice})["assessment"]["nodules"]
        own = [one.TrackingUID for one in desk.dicom(case, "seg.dcm").SegmentSequence]
        assert len({one["id"] for one in nodules}) == len(set(own)) == 2
        return nodules[0]["id"], nodules[0]["growth"]["change"], own[0]

    assert matched(small) == (small, "growing", uids[1])
    nodule, change, uid = matched("new")
    assert (nodule in (small, large), change, uid in uids) == (False, "new", False)
    assert "a reader says that it was not there" in desk.get(case)["words"]["text"]["findings"]
    assert matched("automatic") == (large, "stable", uids[0])
    desk.ask("POST", f"{case}/undo")
    assert history(desk, case)[0] == "new"
    desk.ask("PUT", f"{case}/nodules/1/earlier", 422, json={"earlier": "n0"})
    desk.patch(case, prior=desk.upload(screen(2022, 14)))
    assert history(desk, case)[0] == "stable"


def test_growth_that_does_not_rest_on_an_edited_outline_is_flagged(desk):
    for year in (2023, 2024):
        desk.click(case := desk.upload(screen(year, 12)[:-1]), LARGE)
    for steps, is_flagged in ((1, False), (5, True)):
        (nodule,) = desk.ask("PATCH", f"{case}/nodules/1/outline", json={"looser": steps})["assessment"]["nodules"]
        assert any("automatic outlines" in reason for reason in nodule["review"]) == is_flagged


def test_undoing_keeps_an_earlier_scan_that_has_come_since(desk):
    case = desk.upload(screen(2024, 14))
    desk.patch(case, inputs={"smoking": "never"})
    desk.upload(screen(2023, 10))
    assert "smoking" not in desk.ask("POST", f"{case}/undo")["inputs"]
    assert history(desk, case) == ("growing", [365])


@pytest.mark.parametrize("protocol", ["dimse", "web"])
def test_earlier_chest_scans_come_from_orthanc_and_the_result_goes_back(orthanc, tmp_path, protocol):
    pacs, port = orthanc
    others = [screen(2021, 5, StudyDescription="CT HEAD"), screen(2022, 5, person=TOM), screen(2025, 20)]
    for study in (screen(2023, 10), *others):
        for dataset in study[:-1]:
            pacs.post("/instances", content=encoded(dataset)).raise_for_status()
    web, dimse = WebArchive(f"{pacs.base_url}/dicom-web"), DimseArchive(Node("PACS", "127.0.0.1", port), "US")
    desk = Desk(tmp_path / "data", pacs=web if protocol == "web" else dimse, fetches=True)
    case = desk.receive(screen(2024, 14))
    assert (history(desk, case), desk.review(case)) == (("growing", [365]), "")
    assert sorted(row["source"] for row in desk.get("")["cases"]) == ["dicom", "fetched"]
    (report,) = pacs.post("/tools/find", json={"Level": "Instance", "Query": {"Modality": "SR"}}).json()
    assert b"Volume doubling time" in pacs.get(f"/instances/{report}/file").content

    stranger = desk.receive(screen(2024, 14, person={"PatientID": "never seen"}))
    assert (history(desk, stranger), desk.review(stranger)) == (None, "")


@contextmanager
def moving_pacs(port, slices, receiver_port, fate):
    """It has C-MOVE and no C-GET. `fate` is a list, whose first entry says how it behaves now."""

    def find(event):
        answer = pydicom.Dataset()
        for keyword in ("PatientID", "StudyInstanceUID", "StudyDate", "SeriesInstanceUID", "Modality"):
            setattr(answer, keyword, slices[0].get(keyword))
        yield (0xA700, None) if fate[0] == "refuses" else (0xFF00, answer)

    def move(event):
        yield "127.0.0.1", receiver_port
        yield len(slices)
        for number, one in enumerate(slices):
            if fate[0] == "goes away" and number == 25:
                event.assoc.abort()
                return
            yield 0xFF00, one

    entity = AE("PACS")
    entity.add_supported_context(services.StudyRootQueryRetrieveInformationModelFind)
    entity.add_supported_context(services.StudyRootQueryRetrieveInformationModelMove)
    entity.add_requested_context(services.CTImageStorage, pydicom.uid.ExplicitVRLittleEndian)
    entity.start_server(("127.0.0.1", port), False, evt_handlers=[(evt.EVT_C_FIND, find), (evt.EVT_C_MOVE, move)])
    yield
    entity.shutdown()


@pytest.mark.parametrize("first", ["refuses", "goes away"])
def test_a_pacs_that_fails_is_named_and_asked_again(tmp_path, free_port, first):
    port, fate = free_port(), [first]
    desk = Desk(tmp_path / "data", pacs=DimseArchive(Node("PACS", "127.0.0.1", port), "US", True), fetches=True)
    receiver = start_receiver(("127.0.0.1", 0), "US", [Node("PACS")], lambda content: receive(desk.site, content))
    with moving_pacs(port, screen(2023, 10)[:-1], receiver.server_address[1], fate):
        case = desk.upload(screen(2024, 14))
        assert "earlier scans may be missing" in desk.review(case)
        assert (history(desk, case), desk.get("")["total"]) == (None, 1)
        fate[0] = "works"
        desk.site.database.update(case, due=0)
        desk.work()
    receiver.ae.shutdown()
    assert (history(desk, case), desk.review(case)) == (("growing", [365]), "")


@contextmanager
def web_pacs(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            status, body = answer(address.path, parse_qs(address.query), self.headers)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield WebArchive(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def entries(*each):
    datasets = [pydicom.Dataset() for _ in each]
    for dataset, attributes in zip(datasets, each, strict=True):
        dataset.update(attributes)
    return [dataset.to_json_dict() for dataset in datasets]


@pytest.mark.parametrize("pages", [True, False])
def test_every_page_is_read_and_each_days_thinnest_axial_chest_series_is_chosen(pages, monkeypatch):
    patient = "A&B 1"
    studies = entries(
        *({"PatientID": patient, "StudyInstanceUID": f"1.{n}", "StudyDate": f"201{n}0101"} for n in range(6))
    )
    kinds = {"Lung 5mm": 60, "Lung 1mm": 300, "Lung COR": 400, "Abdomen": 500, "Topogram": 1}
    series = entries(
        *(
            {
                "SeriesInstanceUID": f"2.{n}",
                "Modality": "CT",
                "SeriesDescription": name,
                "NumberOfSeriesRelatedInstances": n,
            }
            for name, n in kinds.items()
        )
    )

    def answer(path, query, headers):
        assert (headers["Authorization"], query.get("PatientID", [patient])) == ("Bearer 7", [patient])
        every, offset = series if path.endswith("series") else studies, int(query.get("offset", [0])[0])
        return 200, every[offset : offset + 2] if pages else every

    monkeypatch.setenv("BAYESLUNG_PACS_AUTHORIZATION", "Bearer 7")
    with web_pacs(answer) as archive:
        found = earlier_chest_series(archive, Patient(patient), read_day("20150101"))
    assert [(one.study_uid, one.uid) for one in found] == [("1.2", "2.300"), ("1.3", "2.300"), ("1.4", "2.300")]


@pytest.mark.parametrize(
    ("patient", "reply", "message"),
    [("J123", (403, b""), "status 403"), ("J123", (200, b"<html>"), "did not answer"), ("J12*", (200, []), "wildcard")],
)
def test_a_refusal_is_named_without_the_patients_id(patient, reply, message):
    with web_pacs(lambda *_: reply) as archive, pytest.raises(BayeslungError, match=message) as error:
        earlier_chest_series(archive, Patient(patient), read_day("20240101"))
    assert "J12" not in str(error.value)
