"""The worklist's names and filters, users, the audit log, and the room that cases take."""

import datetime
import gzip
import io
import os
import time
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from desk import LARGE, Desk
from making import JANE, TOM, ct_slices, encoded, reader_seg

import bayeslung
from bayeslung.dashboard.housekeeping import delete_expired
from bayeslung.dashboard.recalls import Recall
from bayeslung.dashboard.voxel_files import VoxelFile

YAMADA = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": "Yamada^Tarō=山田^太郎", "PatientID": "JP-88213"}
HIDDEN = {"X-Identities": "hidden"}


def found(desk, text="", show="all", **headers):
    page = desk.ask("GET", "", params={"show": show}, headers={"X-Search": quote(text), **headers})
    return [row["id"] for row in page["cases"]]


def screened(desk, two_nodules, days_ago, **person):
    """Its advice is a scan in six months."""
    day = datetime.date.today() - datetime.timedelta(days_ago)
    slices = ct_slices(two_nodules[0], **person, StudyDate=f"{day:%Y%m%d}")
    case = desk.upload([*slices, reader_seg(slices, two_nodules[2])], setting="screening")
    sizes = {"diameter_mm": 7, "short_diameter_mm": 7, "density": "solid", "margin": "smooth"}
    desk.patch(f"{case}/nodules/1", inputs=sizes)
    return case


def test_any_part_of_what_is_shown_is_found_in_any_script(desk, two_nodules):
    study = {"PatientBirthDate": "19510102", "StudyDate": "20240301", "SeriesDescription": "Lunge groß"}
    case = desk.upload(ct_slices(two_nodules[0], **YAMADA, **study), label="Ύποπτο")
    desk.upload(ct_slices(two_nodules[0], **JANE))
    assert list(desk.get(case)["caption"].values()) == [
        *("Yamada, Tarō / 山田, 太郎", "JP-88213", "1951-01-02", "", "2024-03-01", "Lunge groß", "")
    ]
    for text in ("山田", "太", "TARO yam", "Yamada^Tarō", "８８２", "1951-01", "2024-03-01", "GROSS", "υποπτ"):
        assert found(desk, text) == [case], text
    assert found(desk, "山田 jane") == found(desk, "山田", **HIDDEN) == []


@pytest.mark.parametrize("by", ["the switch", "the server"])
def test_hidden_identities_are_in_no_answer(pacs, two_nodules, tmp_path, by):
    desk = Desk(tmp_path)
    slices = ct_slices(two_nodules[0], **YAMADA, StudyDate="20240301", SeriesDescription="Yamada")
    files = {f"Yamada{n}.dcm": encoded(one) for n, one in enumerate([*slices, reader_seg(slices, two_nodules[1])])}
    case, failed = desk.add(files | {"Yamada.txt": b"x"})["id"], desk.add({"Yamada.zip": b"x"})["id"]
    desk.ask("POST", f"{case}/sign", json={"name": "Roe", "comment": "Told Mr Yamada"})
    if by == "the server":
        desk = Desk(tmp_path, hides_identities=True)
    else:
        desk.client.headers.update(HIDDEN)
    paths = ["cases", "cases.csv", "audit", *(f"cases/{one}" for one in (case, failed, f"{case}/report"))]
    answers = [desk.api(path).raise_for_status().text for path in paths] + [desk.api(f"cases/{failed}/report").text]
    assert not [secret for secret in ("Yamada", "88213", "2024-") for text in answers if secret in text]
    for path in ("export/sr.dcm", "export/seg.dcm", "export/fhir.json", "report?signature=0"):
        desk.ask("GET", f"{case}/{path}", 422)
    desk.ask("POST", f"{case}/sign", 422, json={"name": "Roe", "comment": "More"})


def test_filters_and_follow_ups_and_the_table(desk, two_nodules):
    overdue, due, planned = (screened(desk, two_nodules, days, PatientID=str(days)) for days in (300, 170, 20))
    bare, failed = desk.upload(ct_slices(two_nodules[0])), desk.add({"notes.txt": b"x"})["id"]
    desk.ask("POST", f"{planned}/sign", json={"name": "Roe"})
    assert (found(desk, show="due"), found(desk, show="signed")) == ([overdue, due], [planned])
    assert found(desk, show="unread") == [failed, bare, due, overdue]
    assert (failed in found(desk, show="flagged"), bare in found(desk, show="flagged")) == (True, False)
    table = pd.read_csv(io.BytesIO(desk.api("cases.csv").content), dtype=str, keep_default_na=False)
    assert table.nodules.tolist() == ["", "", "1", "1", "1"]
    assert table.follow_up.tolist() == ["", "", "planned", "due", "overdue"]

    desk.patch(due, follow_up_closed=True)
    desk.upload(ct_slices(two_nodules[0], PatientID="300", StudyDate=f"{datetime.date.today():%Y%m%d}"))
    assert (found(desk, show="due"), desk.get(overdue)["follow_up"]["state"]) == ([], "done")

    desk.patch(planned, setting="incidental", inputs={"diameter_mm": 35, "short_diameter_mm": 32})
    assert found(desk, show="due") == [planned]


@pytest.mark.parametrize(
    ("months", "days", "state"),
    [
        *(((6, 12), days, state) for days, state in ((150, "planned"), (153, "due"), (365, "due"), (366, "overdue"))),
        *(((0, 0), days, state) for days, state in ((0, "due"), (30, "due"), (31, "overdue"))),
    ],
)
def test_a_follow_up_is_due_from_a_month_before_its_time(months, days, state):
    day = datetime.date(2025, 1, 1)
    assert Recall.of(day, months, day + datetime.timedelta(days)).state == state


def test_the_audit_log_names_each_user_and_outlives_the_case(desk, two_nodules, run):
    tokens = {name: run("users", "add", name, "--data", desk.folder)[1].strip() for name in ("Ann", "=Bob")}
    desk.client.headers["Authorization"] = f"Bearer {tokens['Ann']}"
    case = desk.upload(ct_slices(two_nodules[0], **JANE))
    desk.click(case, LARGE)
    desk.client.headers["Authorization"] = f"Bearer {tokens['=Bob']}"
    (patient,) = {desk.get(case)["patient"] for _ in range(3)}
    desk.patch(case, label="Doe", inputs={"age": 61})
    assert desk.ask("POST", f"{case}/sign", json={"name": "Ann"})["signatures"][0][0].startswith("Signed by =Bob ")
    desk.get(f"{case}/export/sr.dcm")
    desk.ask("POST", f"{case}/send")
    desk.ask("DELETE", case, 204)
    text = desk.api("audit.csv").text
    log = pd.read_csv(io.StringIO(text), dtype=str)[::-1]
    assert list(zip(log.user, log.action, strict=True)) == [
        *(("Ann", action) for action in ("added", "changed")),
        *(("'=Bob", action) for action in ("viewed", "changed", "signed", "exported", "sent", "deleted")),
    ]
    assert (set(log.case), set(log.patient[1:]), "Doe" in text) == ({case}, {patient}, False)

    assert not any(tokens["Ann"].encode() in file.read_bytes() for file in desk.folder.glob("worklist*"))
    bayeslung.remove_user("=Bob", desk.folder)
    assert (desk.api("cases").status_code, run("users", "list", "--data", desk.folder)[1]) == (401, "Ann\n")
    assert run("users", "remove", "Eve", "--data", desk.folder)[0] == 2


def test_a_proxys_header_counts_only_with_the_servers_token(desk, tmp_path, run):
    named = {"X-User": "Zoë".encode()}
    assert desk.api("session", headers=named).json()["user"] is None
    behind = Desk(desk.folder, user_header="X-User")
    own = {"Authorization": f"Bearer {bayeslung.add_user('Ann', desk.folder)}"}
    assert [behind.api("session", headers=named | more).json()["user"] for more in ({}, own)] == ["Zoë", "Ann"]
    assert behind.api("session", headers=named | {"Authorization": ""}).status_code == 401
    for headers in ([], [("X-User", " ")], [("X-User", "Eve"), ("X-User", "Ann")]):
        assert behind.api("session", headers=headers).status_code == 403
    assert "BAYESLUNG_TOKEN" in run("serve", "--user-header", "X-User", "--data", tmp_path / "other")[2]


def test_retention_is_off_by_default_and_spares_what_is_still_needed(desk, two_nodules):
    old = desk.upload(ct_slices(two_nodules[0], **TOM))
    awaited = screened(desk, two_nodules, 100, PatientID="A")
    earlier, later = (desk.upload(ct_slices(two_nodules[0], **JANE, StudyDate=f"202{n}0101")) for n in (3, 4))
    for case in (old, awaited, earlier):
        desk.site.database.update(case, added=0, changed=time.time() - 31 * 86_400)
    delete_expired(desk.site)
    assert len(found(desk)) == 4
    expiring = Desk(desk.folder, keep_days=30)
    delete_expired(expiring.site)
    assert (set(found(desk)), list(desk.folder.rglob(old))) == ({awaited, earlier, later}, [])
    assert desk.api("audit").json()[0]["user"] == "(retention period)"
    desk.site.database.update(later, added=1, changed=1)
    delete_expired(expiring.site)
    assert found(desk) == [awaited]


def test_a_real_study_takes_less_room_than_it_came_in_and_loses_no_byte(desk, data, study, real_scan):
    case = desk.add({"study.zip": (data / "scans/lidc-0001-dicom.zip").read_bytes()})["id"]
    sent = {file.read_bytes() for file in study[0].rglob("*.dcm")}
    kept = [gzip.decompress(file.read_bytes()) for file in desk.folder.glob("*/*/slices/*")]
    assert (len(kept), sent.issuperset(kept)) == (133, True)
    assert sum(file.stat().st_size for file in desk.folder.glob("*/**/*")) < 0.92 * sum(map(len, kept))
    assert np.array_equal(desk.site.files(case, 1).volume().voxels, real_scan.voxels)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize("slices", [1, 8, 19])
def test_any_voxels_come_back_exactly_and_the_slabs_are_as_documented(tmp_path, dtype, slices):
    voxels = np.random.default_rng(slices).uniform(-(2**15), 2**15 - 1, (slices, 5, 7)).astype(dtype)
    file = VoxelFile(tmp_path, voxels.shape, dtype)
    file.write(voxels)
    low, high = np.frombuffer(gzip.decompress(file.slab((slices - 1) // 8)), np.uint8).astype(int).reshape(2, -1)
    assert np.array_equal(file.read(), voxels)
    assert np.array_equal(
        np.cumsum(low + 256 * high - 128).astype(np.int16), voxels[(slices - 1) // 8 * 8 :].round().flat
    )


def test_health_fails_when_the_worker_has_stopped(desk):
    (desk.folder / "lock").touch()
    assert desk.client.get("/health").status_code == 200
    os.utime(desk.folder / "lock", (0, 0))
    answer = desk.client.get("/health")
    assert (answer.status_code, "worker" in answer.json()["problems"][0]) == (503, True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"prior_days": "a year"}, "The days between must be a whole number."),
        ({"prior_days": -3}, "The days between must be at least 0."),
        ({"label": "x" * 201}, "Label can have at most 200 characters."),
        ({"inputs": {"age": "x" * 201}}, "Age can have at most 200 characters."),
    ],
)
def test_a_refusal_is_in_plain_words(desk, two_nodules, changes, words):
    assert desk.patch(desk.upload(ct_slices(two_nodules[0])), 422, **changes)["detail"] == words
