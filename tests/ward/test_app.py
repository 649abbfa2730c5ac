"""The app as a browser, a script and an EHR meet it."""

import csv
import html
import io
import re
import shlex
import sqlite3
import time
from uuid import UUID

import pytest
from exports import imported, write_export
from wards import BEARER, TOKEN, client_of

import wardlight
from wardlight import InputError
from wardlight.commands.run import Results
from wardlight.ward import security, watch
from wardlight.ward.security import Access

CALL = {"hook": "patient-view", "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea"}


def listed(client, **filters):
    return [(line["admission_id"], line["status"]) for line in client.get("/api/patients", params=filters).json()]


def alerts(client, admission):
    return client.get(f"/api/patients/{admission}").json()["alerts"]


def review(client, admission, **fields):
    response = client.post("/api/reviews", json={"admission_id": admission, "decision": "continue", **fields})
    assert response.status_code == 201
    return response.json()


def cards(client, patient):
    context = {"userId": "Practitioner/1", "patientId": patient}
    return client.post("/cds-services/stewardship", json=CALL | {"context": context}).json()["cards"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline


def test_the_list_holds_inpatients_in_order_of_need_and_can_be_filtered(record):
    client = client_of(record)
    assert listed(client) == [("a1", "review"), ("a2", "review"), ("a3", "other")]
    assert listed(client, unit="5 west") == [("a2", "review"), ("a3", "other")]
    assert listed(client, q=" ESCHERICHIA ") == listed(client, q="E. coli") == [("a1", "review")]
    assert "pending" in client.get("/", params={"q": "a2"}).text.partition("<main")[2]
    assert client.get("/patient?id=a4").status_code == client.get("/api/patients/a4").status_code == 404


def test_an_earlier_time_shows_nothing_that_came_later(record):
    review(client_of(record), "a1", note="written later")
    client = client_of(record, at="2024-03-03T08:00")
    assert {admission for admission, _ in listed(client)} == {"a1", "a2", "a3", "a4"}
    tables = [f"/api/programme/{name}" for name in client.get("/api/status").json()["tables"]]
    for path in ("/", "/patient?id=a1", "/programme", "/api/patients/a1", "/api/reviews", "/api/status", *tables):
        text = client.get(path).text.lower().rpartition("</style>")[2]
        assert not re.search(r"coli|ciprofloxacin|38\.6|written later|2024-03-04|\b4 mar", text), path


def test_a_kept_alert_returns_next_day_and_a_dismissed_one_when_the_facts_change(tmp_path, export):
    imported(tmp_path, export)
    client = client_of(tmp_path / "record", at="2024-03-03T20:00")
    review(client, "a1", dismiss=[alerts(client, "a1")[0]["key"]])
    review(client, "a2")
    assert (alerts(client, "a1"), cards(client, "p1")) == ([], [])
    assert dict(listed(client)) == {"a1": "reviewed", "a2": "reviewed", "a3": "other"}
    assert dict(listed(client_of(tmp_path / "record"))) == {"a1": "treated", "a2": "review", "a3": "other"}

    export["medications"] += "a1,Levofloxacin,IV,2024-03-04 07:00,,q24h\n"
    wardlight.import_source(write_export(tmp_path / "source", export), tmp_path / "record", replace=True)
    assert alerts(client_of(tmp_path / "record"), "a1")[0]["kind"] == "mismatch"


def test_a_later_review_can_restore_an_alert_and_the_trail_keeps_both(record):
    client = client_of(record)
    key = alerts(client, "a1")[0]["key"]
    review(client, "a1", dismiss=[key])
    review(client, "a1", decision="broaden")
    assert [alert["key"] for alert in alerts(client, "a1")] == [key]
    trail = client.get("/api/reviews").json()
    assert [(entry["decision"], len(entry["dismissed"])) for entry in trail] == [("continue", 1), ("broaden", 0)]
    file = record.with_name("record.reviews.sqlite")
    assert file.stat().st_mode & 0o077 == 0
    with pytest.raises(sqlite3.IntegrityError, match="final"):
        sqlite3.connect(file).execute("DELETE FROM reviews")


def test_an_alert_that_the_reviewer_never_saw_still_needs_review(record):
    client = client_of(record)
    review(client, "a1", seen=[])
    assert dict(listed(client))["a1"] == "review"


def test_a_form_left_open_overnight_is_a_review_of_the_data_that_it_showed(record):
    page = client_of(record, at="2024-03-03T20:00").get("/patient?id=a1").text
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)) | {"decision": "stop"}
    client = client_of(record)
    assert client.post("/reviews", data=form).status_code == 303
    assert client.get("/api/reviews").json()[0]["data_time"] == "2024-03-03T20:00:00"
    assert dict(listed(client))["a1"] == "review"


def test_data_dated_after_the_servers_clock_is_pointed_out(tmp_path, export):
    imported(tmp_path, export | {"mapping": export["mapping"].replace("2024", "2204")})
    page = client_of(tmp_path / "record").get("/").text
    assert "dated in the future" in page and "min ago" not in page


def test_a_new_export_is_swapped_in_with_no_failed_request(record, export, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "CHECK_SECONDS", 0.01)
    with client_of(record) as client:
        review(client, "a1", note="kept")
        export["admissions"] += "a5,p4,2024-03-04 01:00,\n"
        export["mapping"] = export["mapping"].replace("08:00", "07:00")  # even an earlier export hides no review
        wardlight.import_source(write_export(tmp_path / "source", export), record, replace=True)
        wait_for(lambda: len(listed(client)) == 4)
        assert client.get("/api/patients/a1").json()["reviews"][0]["note"] == "kept"

        (record / "manifest.json").write_text("{")
        wait_for(lambda: "could not be loaded" in client.get("/").text)
        assert len(listed(client)) == 4


def test_a_record_that_is_moved_away_is_pointed_out_until_it_is_back(record, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "CHECK_SECONDS", 0.01)
    with client_of(record) as client:
        record.rename(tmp_path / "away")
        wait_for(lambda: client.get("/api/status").json()["problem"])
        (tmp_path / "away").rename(record)
        wait_for(lambda: not client.get("/api/status").json()["problem"])


def test_an_empty_list_suggests_a_morning_with_patients(record):
    suggested = re.search(r"--at (\S+)</code>", client_of(record, at="2020-01-01").get("/").text)[1]
    assert len(listed(client_of(record, at=suggested))) >= len(listed(client_of(record)))


def test_every_route_needs_the_token(record):
    client = client_of(record, headers={})
    documented = client.get("/openapi.json", headers=BEARER).json()["paths"]
    assert {"/api/patients", "/api/reviews", "/cds-services"} <= set(documented)
    for path in ("/", "/patient?id=a1", "/programme", "/reports/vap", "/reviews", "/openapi.json", *documented):
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "wardlight=1.2.3", "Accept": "text/html"}):
            for method in ("GET", "POST"):
                response = client.request(method, path, headers=headers)
                assert (response.status_code, "MICU" in response.text) == (401, False)


def test_signing_in_gives_a_cookie_that_expires_and_cannot_be_used_from_another_site(record, monkeypatch):
    client = client_of(record, headers={})
    assert client.post("/sign-in", data={"token": "wrong"}).status_code == 401
    welcome = client.post("/sign-in", data={"token": TOKEN, "name": "Pharmacy", "back": "//elsewhere.example"})
    assert welcome.headers["location"] == "/"
    assert "HttpOnly" in welcome.headers["set-cookie"] and TOKEN not in welcome.headers["set-cookie"]

    form = {"admission_id": "a1", "decision": "stop"}
    key = {"form_key": re.search(r'name="form_key" value="(\w+)"', client.get("/").text)[1]}
    assert client.post("/reviews", data=form).status_code == 403
    assert client.post("/api/reviews", json=form).status_code == 403
    assert client.post("/reviews", data=form | key, headers={"Origin": "http://127.0.0.1:9"}).status_code == 403
    assert client.post("/reviews", data=form | key).status_code == 303
    assert [entry["reviewer"] for entry in client.get("/api/reviews").json()] == ["Pharmacy"]

    monkeypatch.setattr(security, "SESSION_SECONDS", -1)
    client.post("/sign-in", data={"token": TOKEN})
    assert client.get("/").status_code == 401
    assert "not saved" in client.post("/reviews", data=form | key, headers={"Accept": "text/html"}).text


def test_other_hosts_and_bad_input_are_refused(record):
    client = client_of(record)
    for host in ("elsewhere.example", "localhost.elsewhere.example", "a@localhost", "["):
        assert client.get("/", headers={"Host": host}).status_code == 400
    policy = client.get("/", headers={"Host": "localhost:8000"}).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    usual = {"admission_id": "a1", "decision": "stop"}
    for change, status in (({"note": "x" * 5000}, 422), ({"decision": "?"}, 422), ({"note": "x" * 2**21}, 413)):
        assert client.post("/api/reviews", json=usual | change).status_code == status
    for change, status in (({"notes": "misspelt"}, 422), ({"dismiss": ["mismatch"]}, 409)):
        assert client.post("/api/reviews", json=usual | change).status_code == status
    broken = rb'{"admission_id": "a1", "decision": "stop", "note": "\ud800"}'
    assert client.post("/api/reviews", content=broken, headers={"Content-Type": "application/json"}).status_code == 422
    assert client.get("/api/reviews").json() == []


def test_a_proxy_names_users_only_when_asked_to(record):
    named = BEARER | {"X-Remote-User": "pharmacy-7"}
    assert review(client_of(record, headers=named), "a1")["reviewer"] == "token holder"
    client = client_of(record, access=Access(TOKEN, "X-Remote-User", ("ward.example",)), headers={})
    for headers in (BEARER, {"X-Remote-User": "pharmacy-7"}):
        assert client.get("/", headers=headers).status_code == 401
    assert client.post("/sign-in", data={"token": TOKEN}).status_code == 401
    client.headers.update(named | {"Host": "ward.example", "Origin": "https://ward.example"})
    assert review(client, "a1")["reviewer"] == "pharmacy-7"


def test_cds_hooks(record):
    client = client_of(record)
    [service] = client.get("/cds-services").json()["services"]
    assert (service["id"], service["hook"], bool(service["description"])) == ("stewardship", "patient-view", True)
    [card] = cards(client, "p1")
    assert (card["indicator"], card["summary"]) == ("critical", "Resistant to current drugs")
    assert UUID(card["uuid"]) and card["source"]["label"] and "Escherichia coli" in card["detail"]
    assert client.get(card["links"][0]["url"]).status_code == 200
    assert cards(client, "p4") == cards(client, "nobody") == []
    assert client.post("/cds-services/stewardship", json=CALL | {"context": {}}).status_code == 422


def test_markup_and_formulas_stay_text(tmp_path, export):
    text = "=1+1<img src=x>[a](b)/../&#?"
    for old, new in (("a1,", f"{text},"), ("p1,", f"{text}p,"), ("MICU", text), ("Escherichia coli", f"Zz {text}")):
        export = {name: content.replace(old, new) for name, content in export.items()}
    export["susceptibilities"] += f"c1,Zz {text},{text},R\n"
    imported(tmp_path, export)
    client = client_of(tmp_path / "record")
    review(client, text, note=text)
    link = html.unescape(re.search(r'href="(/patient[^"]+)"', client.get("/", params={"q": text}).text)[1])
    for path in ("/", link, "/programme"):
        page = client.get(path).text
        assert "<img" not in page and html.escape(text) in page
    [card] = cards(client, f"{text}p")
    assert not re.search(r"[<\[]", card["detail"] + card["summary"]) and "<img src=x>" in html.unescape(card["detail"])
    for name in ("patients", "reviews", "programme/use-by-unit", "programme/antibiogram"):
        cells = [cell for row in csv.reader(io.StringIO(client.get(f"/api/{name}.csv").text)) for cell in row]
        assert any(cell.startswith("'=1+1") for cell in cells) and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("when", [None, "2020-01-01T08:00", "2024-06-01T08:00"])
def test_a_record_of_two_tables_is_served_at_any_time(tmp_path, export, when):
    imported(tmp_path, {name: export[name] for name in ("patients", "admissions")})
    client = client_of(tmp_path / "record", at=when)
    pages = [f"/patient?id={admission}" for admission, _ in listed(client)]
    assert len(pages) == (0 if when and when < "2024" else 3)
    assert {client.get(path).status_code for path in ("/programme", "/api/patients.csv", *pages)} == {200}
    assert "could not be checked" in client.get("/").text


def test_results_end_with_a_command_that_serves_them(tmp_path):
    folder = tmp_path / "my results"
    results = Results(folder / "index.html", imported(folder), runs={}, skipped={})
    program, command, record = shlex.split(str(results).splitlines()[-1])
    assert (program, command, listed(client_of(record))) == ("wardlight", "serve", [("a3", "treated")])


def test_reviews_are_never_kept_where_they_would_be_lost(record):
    with pytest.raises(InputError, match="inside the record"):
        client_of(record, reviews=record / "reviews.sqlite")
    with pytest.raises(InputError, match="Cannot keep reviews"):
        client_of(record, reviews=record.parent / "source" / "patients.csv")


def test_a_review_that_does_not_fit_on_the_disk_is_refused_and_the_round_goes_on(record, tmp_path, monkeypatch):
    (file := tmp_path / "reviews.sqlite").touch(mode=0o644)
    connect, opened = sqlite3.connect, []
    monkeypatch.setattr(
        sqlite3, "connect", lambda *given, **named: opened.append(connect(*given, **named)) or opened[0]
    )
    client = client_of(record, reviews=file)
    review(client, "a1")
    opened[0].execute("PRAGMA max_page_count = 1")  # or as many as it has
    refused = client.post("/api/reviews", json={"admission_id": "a2", "decision": "stop", "note": "é" * 4000})
    assert (refused.status_code, "not saved" in refused.json()["detail"]) == (503, True)
    assert [found["admission_id"] for found in client.get("/api/reviews").json()] == ["a1"]
    assert file.stat().st_mode & 0o077 == 0


def test_the_list_says_when_a_result_in_the_export_is_shown_as_pending(record, tmp_path, export):
    export["cultures"] = "culture_id,admission_id,time,specimen,organism\nc1,a1,2024-03-03 06:00,blood,E. coli\n"
    del export["susceptibilities"]
    (tmp_path / "undated").mkdir()
    undated = imported(tmp_path / "undated", export)
    assert "show as pending: 1." in client_of(tmp_path / "undated" / "record").get("/").text
    for client in (client_of(record), client_of(tmp_path / "undated" / "record", at=undated.export_time)):
        assert "show as pending" not in client.get("/").text
