"""`sd-seg-train label`, in a real browser."""

import http.client
import json
import re
import shlex
import signal
import sys
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
import torch
from playwright.sync_api import expect

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_ros.media.sources import open_source
from sd_seg_ros.network.weights import load_model
from sd_seg_training.data import VOID, Dataset
from sd_seg_training.teach.footage import sample_frames
from sd_seg_training.teach.labelling.marks import MarkedSet
from sd_seg_training.teach.labelling.server import PageServer
from sd_seg_training.teach.labelling.session import LabellingSession
from support.browser import browser_page
from support.commands import sd_seg_train
from support.rig import Process, wait_for

HOSTILE = '<img src=x onerror="document.title=1">, & "road"'
WIDTH, HEIGHT = 160, 120
ROAD, HOUSE = (0.5, 0.9), (0.08, 0.3)


class Tab:
    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(url)
        self.status, self.title = self.page.locator("#status"), self.page.locator("#title")
        expect(self.status).to_contain_text("Saved")

    def add(self, *names):
        self.page.click("#name")
        self.page.keyboard.type("".join(f"{name}\n" for name in names))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def at(self, x, y):
        box = self.page.locator("#marks").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def click(self, *spots, **options):
        for spot in spots:
            self.page.mouse.click(*self.at(*spot), **options)

    def go(self, key="n"):
        title = self.title.inner_text()
        self.press(key)
        expect(self.title).not_to_have_text(title)

    def has_saved(self, marks, frames=1):
        expect(self.status).to_have_text(f"Saved. Marks: {marks}. Frames: {frames}.")


@pytest.fixture(scope="module")
def footage(tmp_path_factory, street):
    folder = tmp_path_factory.mktemp("it's a $site")
    for index in range(3):
        write_image(folder / f"<b>{index}.png", cv2.resize(street[9 * index], (WIDTH, HEIGHT)))
    return folder


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": 700, "height": 800}) as half_a_screen:
        yield half_a_screen


@contextmanager
def served(footage, folder, port=0):
    """What `label` does, in this process."""
    with PageServer(port) as server, closing(MarkedSet(folder)) as marks:
        frames = sample_frames([open_source(str(footage))], 3)
        server.act = LabellingSession(marks, frames, torch.device("cpu"), "teach").act
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.url
        finally:
            server.shutdown()


@pytest.fixture
def tab(context, footage, tmp_path):
    """With a mark of `house` and one of `road`."""
    with served(footage, tmp_path) as url:
        tab = Tab(context, url)
        tab.add("house", "road")
        tab.click(ROAD)
        tab.press("1")
        tab.click(HOUSE)
        tab.has_saved(2)
        yield tab


def stored(folder):
    return Dataset(folder, set_aside=False).load("train")


def names_at(folder, *spots):
    """What `teach` would read at these spots of the first frame."""
    split = stored(folder)
    labels = [int(split.labels[0][int(y * HEIGHT), int(x * WIDTH)]) for x, y in spots]
    return [None if label == VOID else split.classes[label] for label in labels]


@pytest.mark.usefixtures("quick_teaching")
def test_marks_outlast_a_stalled_and_a_dead_command_and_teach_a_model(
    context, footage, tmp_path, capsys
):
    folder = tmp_path / "my marks"
    words = ("label", footage, "-o", folder, "--port", 0, "--device", "cpu")
    with Process(sys.executable, "-m", "sd_seg_training", *words) as command:
        url = wait_for(lambda: re.search(r"Open (\S+)", command.log), "the page", 180)[1]
        tab = Tab(context, url)
        tab.add("unknown", "never seen", HOSTILE)
        tab.click(ROAD)
        tab.press("1")
        tab.click(HOUSE)
        tab.has_saved(2)
        expect(tab.page.locator("#advice")).to_contain_text("spots of “never seen”")
        expect(tab.page.locator("#classes button").last).to_have_text("3" + HOSTILE)
        assert tab.title.inner_text().startswith("<b>") and tab.page.title() == "Mark your ground"
        suggested = shlex.split(tab.page.inner_text("#command"))
        with pytest.raises(InputError, match="already writing"):
            MarkedSet(folder)

        command.popen.send_signal(signal.SIGSTOP)
        tab.click((0.9, 0.3))
        expect(tab.status).to_contain_text("Not saved: the command does not answer")
        command.popen.kill()
        command.popen.wait()
    tab.press("3")
    tab.click((0.4, 0.8), (0.6, 0.8))
    tab.press("p")
    expect(tab.status).to_contain_text("Start it again. This browser keeps 3 changes")
    expect(tab.status).to_be_in_viewport(ratio=1)
    with served(footage, tmp_path / "other", port := urlsplit(url).port):
        expect(tab.status).to_contain_text("Not saved: the command now writes to another folder")
    tab.page.close()
    with served(footage, folder, port):
        Tab(context, url).has_saved(5)
    assert names_at(folder, (0.9, 0.3), (0.4, 0.8), (0.6, 0.8)) == ["unknown", HOSTILE, HOSTILE]

    assert sd_seg_train(capsys, *suggested[1:], "--from-backbone", "--steps", 2).status == 0
    taught = tmp_path / "my marks_model"
    assert load_model(taught / "model.safetensors").classes == ("unknown", "never seen", HOSTILE)
    assert re.search(r"never seen *\| *0 *\| *not learnt", (taught / "report.md").read_text())


def test_undo_takes_one_step_of_this_visit_and_redo_brings_it_back(tab, tmp_path):
    tab.page.reload()
    tab.has_saved(2)
    before = (prediction := tab.page.locator("#prediction")).get_attribute("src")
    tab.click((0.5, 0.7), (0.5, 0.5))
    tab.has_saved(4)
    assert prediction.get_attribute("src") != before
    for _ in range(5):
        tab.page.keyboard.down("z")  # held, so it repeats
    tab.page.keyboard.up("z")
    tab.has_saved(3)
    tab.press(*["Control+z"] * 5)
    tab.has_saved(2)
    expect(prediction).to_have_attribute("src", before)
    tab.press("Control+Shift+Z")
    tab.has_saved(3)
    assert names_at(tmp_path, ROAD, (0.5, 0.7), (0.5, 0.5)) == ["road", "house", None]


def test_two_tabs_keep_their_own_undo_and_class(context, tab, tmp_path):
    other = Tab(context, tab.page.url)
    other.press("2")
    other.click((0.3, 0.9))
    tab.has_saved(3)
    tab.press("z")
    tab.has_saved(2)
    tab.page.click("#edit")
    tab.page.click("#delete")
    tab.click((0.5, 0.5))
    expect(tab.status).to_contain_text("The chosen class was deleted")
    tab.add("wall")
    other.click((0.7, 0.9))
    other.has_saved(3)
    spots = HOUSE, (0.5, 0.5), (0.3, 0.9), (0.7, 0.9)
    assert names_at(tmp_path, *spots) == [None, None, "road", "road"]


def test_an_edit_that_another_tab_has_saved_stays_in_force_in_a_slow_tab(context, tab):
    other = Tab(context, tab.page.url)
    tab.page.route("**/act", lambda route: route.abort())
    tab.page.click("#edit")
    tab.page.click("#delete")
    other.has_saved(1)
    tab.click((0.5, 0.5))
    expect(tab.status).to_contain_text("The chosen class was deleted")


def test_marks_classes_and_frames_can_be_changed_and_restored(context, tab, footage, tmp_path):
    tab.click(HOUSE, button="right")
    tab.has_saved(1)
    tab.press("z", "e")
    tab.click(ROAD)
    tab.has_saved(1)
    assert names_at(tmp_path, HOUSE, ROAD) == ["house", None]

    tab.page.click("#edit")
    tab.page.fill("#new-name", long := "a wall of red bricks; with ivy on its northern side")
    tab.page.fill("#colour", "#102030")
    tab.page.click("#save")
    tab.page.click("#edit")
    tab.page.click("#delete")
    tab.has_saved(0, 0)
    assert not [*tmp_path.glob("images/*"), *tmp_path.glob("masks/*")]
    tab.page.click(f"text=Restore {long}")
    tab.has_saved(1)
    assert (stored(tmp_path).classes[0], stored(tmp_path).colours[0]) == (long, (16, 32, 48))
    assert tab.page.locator("#classes button").first.evaluate("b => b.scrollWidth <= b.clientWidth")

    first = tab.title.inner_text()
    tab.go()
    tab.press("2")
    tab.click(ROAD)
    tab.has_saved(2, 2)
    expect(tab.page.locator("#quality")).to_contain_text("0% of a class's marks")
    tab.go("b")
    assert tab.title.inner_text() == first
    tab.page.click("#drop")
    tab.has_saved(1)
    assert names_at(tmp_path, HOUSE, ROAD) == [None, "road"]
    expect(tab.title).not_to_contain_text(first)
    for _ in range(3):
        tab.go()
        assert first not in tab.title.inner_text()


def test_a_killed_save_is_completed_and_a_dropped_frame_keeps_its_picture(
    context, footage, tmp_path
):
    with served(footage, tmp_path) as url:
        tab = Tab(context, url)
        tab.add("house", "road")
        tab.click(HOUSE)
        tab.page.click("#drop")
        expect(tab.title).not_to_contain_text("dropped")
        tab.click(ROAD)
        tab.has_saved(1)
        tab.page.close()
    next(tmp_path.glob("masks/*")).unlink()
    with closing(MarkedSet(tmp_path)) as marks:
        assert len(marks.pictures) == 2 and names_at(tmp_path, HOUSE, ROAD) == [None, "road"]


def test_a_digit_after_a_new_class_chooses_a_class(tab, tmp_path):
    tab.add("zone 9", "=1+1")
    expect(tab.status).to_contain_text("formula")
    tab.page.fill("#name", "pond")
    tab.press("Enter", "3")
    tab.click((0.5, 0.5))
    tab.has_saved(3)
    assert names_at(tmp_path, (0.5, 0.5)) == ["zone 9"] and not tab.page.input_value("#name")


def test_a_drag_marks_only_where_it_is_on_the_picture_also_when_zoomed(tab, tmp_path):
    mouse = tab.page.mouse
    mouse.move(*tab.at(0.3, 0.5))
    mouse.down()
    for spot in ((0.2, 0.5), (-0.2, 0.5), (-0.2, 0.7), (0.2, 0.7), (0.3, 0.7)):
        mouse.move(*tab.at(*spot))
    mouse.up()
    tab.has_saved(4)
    found = names_at(tmp_path, (0.25, 0.5), (0.25, 0.7), (0.2, 0.6), (0.0, 0.6))
    assert found == ["house", "house", None, None]
    mouse.move(*(spot := tab.at(0.7, 0.6)))
    for _ in range(4):
        mouse.wheel(0, -120)
    tab.page.wait_for_function("() => document.getElementById('marks').clientWidth > 1200")
    mouse.click(spot[0], tab.at(0.7, 0.6)[1])
    tab.has_saved(5)
    assert names_at(tmp_path, (0.7, 0.6)) == ["house"]


def test_other_sites_and_bad_edits_change_nothing(tab, tmp_path):
    def post(edit, **headers):
        connection = http.client.HTTPConnection(urlsplit(tab.page.url).netloc)
        body = json.dumps({"edits": {json.dumps(edit): edit}})
        connection.request("POST", "/act", body, {"Content-Type": "application/json"} | headers)
        return connection.getresponse()

    before = (tmp_path / "marks.json").read_text()
    key, mark = next(iter(json.loads(before)["marks"].items()))
    edit = {"kind": "marks", "id": key, "fields": {"removed": True}}
    for header in ({"Origin": "http://a.org"}, {"Host": "a.org"}, {"Content-Type": "text/plain"}):
        assert post(edit, **header).status == 403
    for change in ({"frame": "../a"}, {"label": "none"}, {"points": [[np.nan, 2]]}):
        assert json.load(post(edit | {"fields": mark | change}))["refused"]
    assert (tmp_path / "marks.json").read_text() == before
