"""The real UI and daemon, in Chromium. The tests run in order, on one project."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

import dagster as dg
import duckdb
import psutil
import pytest
from cotevo_dagster.assets.instance import open_instance
from playwright.sync_api import expect, sync_playwright

from cotevo_dagster.config.paths import ProjectPaths
from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher, sums
from tests.support.tiny_models import tiny_chat_model

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the path"),
    pytest.mark.timeout(900),
]
MARKUP = " <b>bold</b> [link](/nowhere)"
TEACHER = Teacher(right=0.1)
CONCURRENCY = 8


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(1)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with Loopback(TEACHER) as server:
        rows = [row | {"question": row["question"] + MARKUP} for row in sums(12)]
        settings = {"generations": 5, "students": ["tiny"], "validation": 0.25, "schedule": "paper"}
        project = ProjectFolder(tmp_path_factory.mktemp("ui"), server.url, rows, **settings)
        project.config["models"]["tiny"] = {"name": tiny_chat_model(project.root / "tiny").name, "max_tokens": 8}
        project.config["experiments"]["second"] = project.experiment | {"generations": 1, "students": []}
        project.server = server
        yield project


@pytest.fixture(scope="module")
def page(project, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (tmp_path_factory.mktemp("log") / "ui.log").open("w") as log:
        ui = project.start("ui", "--port", str(port), stdout=log)
    try:
        wait_for(lambda: listening(port))
        with sync_playwright() as playwright:
            quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
            page = browser.new_page(base_url=f"http://127.0.0.1:{port}", viewport={"width": 1500, "height": 900})
            page.set_default_timeout(120_000)
            page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
            yield page
    finally:
        started = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGTERM)
        ui.wait(timeout=90)
        for process in psutil.wait_procs(started, timeout=1)[1]:
            process.kill()


@pytest.fixture(scope="module")
def instance(project, page):
    with open_instance(ProjectPaths(project.root)) as opened:
        yield opened


def photograph(page, name):
    if folder := os.environ.get("COTEVO_SCREENSHOTS"):
        page.wait_for_timeout(5000)
        page.screenshot(path=Path(folder) / f"{name}.png")


def materialize(page, selection=""):
    page.goto(f"/asset-groups~{quote(selection, safe='')}/" if selection else "/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name=re.compile("^Launch")).click()
    expect(page.get_by_role("dialog")).to_be_hidden(timeout=120_000)
    # An open page polls, and would take the cores from the runs.
    page.goto("about:blank")


def launch_one_run(page, instance, selection):
    before = instance.get_runs_count()
    materialize(page, selection)
    wait_for(lambda: instance.get_runs_count() > before)
    return instance.get_runs(limit=1)[0].run_id


def final_status(instance, run_id):
    wait_for(lambda: instance.get_run_by_id(run_id).is_finished)
    return instance.get_run_by_id(run_id).status


def materializations(instance, asset):
    return len(instance.fetch_materializations(dg.AssetKey(["maths", asset]), limit=10).records)


def test_materialize_all_completes_in_a_project_that_has_never_run(project, page, instance):
    materialize(page)
    catalog = project.root / "warehouse.duckdb"
    wait_for(catalog.exists)
    # Meanwhile a client holds the catalog open, and the command line runs the other experiment.
    with duckdb.connect(catalog), project.start("run", "second") as beside:
        assert "Error" not in beside.communicate()[0]
        wait_for(lambda: [each for each in instance.get_backfills() if each.status.name != "REQUESTED"], 600)
    assert len({json.dumps(body) for body in project.server.chats}) == len(project.server.chats)
    assert [each.status.name for each in instance.get_backfills()] == ["COMPLETED_SUCCESS"]
    assert project.value("SELECT count(DISTINCT experiment) FROM samples") == 2
    assert len(project.sql("SELECT * FROM scores WHERE metric = 'accuracy'")) == 2
    assert "Nothing to do" in project.run().output

    page.goto("/assets/maths/samples?view=events")
    expect(page.get_by_text(MARKUP.strip()).first).to_be_visible(timeout=120_000)
    photograph(page, "samples")


def test_rematerializing_from_generation_3_leaves_1_and_2_alone(project, page, instance):
    before = project.samples()
    project.server.seen.clear()
    run_id = launch_one_run(page, instance, 'key:"maths/population_gen_3"+3')
    assert final_status(instance, run_id) == dg.DagsterRunStatus.SUCCESS
    counts = [materializations(instance, f"population_gen_{number}") for number in range(1, 6)]
    assert (counts, project.server.seen, project.samples()) == ([1, 1, 2, 2, 2], [], before)
    page.goto("/asset-groups")
    photograph(page, "lineage")


def test_a_run_cancelled_in_the_ui_holds_nothing_up_and_loses_only_calls_in_flight(project, page, instance):
    server = project.server

    async def stall(body):
        if len(server.chats) > 30:
            await asyncio.sleep(600)
        return TEACHER(body)

    project.write_rows(sums(8, start=40))
    with project.start("run", "maths", "--until", "calibration") as preparing:
        assert "Error" not in preparing.communicate()[0]
    server.seen.clear()
    server.chat = stall
    selection = 'key:"maths/knowledge"+7'
    run_id = launch_one_run(page, instance, selection)
    wait_for(lambda: len(server.chats) > 30)
    page.goto(f"/runs/{run_id}")
    page.get_by_role("button", name="Terminate").click()
    page.get_by_role("dialog").get_by_role("button", name="Terminate").click()
    assert final_status(instance, run_id) == dg.DagsterRunStatus.CANCELED

    server.chat = TEACHER
    assert final_status(instance, launch_one_run(page, instance, selection)) == dg.DagsterRunStatus.SUCCESS
    assert len(server.chats) - len({json.dumps(body) for body in server.chats}) <= CONCURRENCY
    assert project.standing()["up_to_date"]
