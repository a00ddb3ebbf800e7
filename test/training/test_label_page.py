"""`sd-seg-train label`, in a real browser."""

import http.client
import json
import re
import sys
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from sd_seg_ros import InputError
from sd_seg_ros.media.images import write_image
from sd_seg_training.data import VOID, Dataset
from sd_seg_training.teach.marks import MarkedSet
from support.browser import browser_page
from support.rig import Process, wait_for

HOSTILE = '<img src=x onerror="document.title=1">, & "road"'


def serve(folder):
    command = ("label", folder / "in", "-o", folder / "set", "--port", 0, "--device", "cpu")
    return Process(sys.executable, "-m", "sd_seg_training", *command)


def url_of(server):
    return wait_for(lambda: re.search(r"Open (\S+)", server.log), "the page", 180)[1]


def test_marks_change_the_prediction_and_outlast_a_reload_and_a_kill(tmp_path, street):
    for index in range(3):
        write_image(tmp_path / "in" / f"<b>{index}.png", cv2.resize(street[9 * index], (240, 180)))
    with serve(tmp_path) as server, browser_page() as page:
        page.goto(url := url_of(server))
        expect.set_options(timeout=30_000)
        status, prediction = page.locator("#status"), page.locator("#prediction")

        def click(x, y):
            box = page.locator("#marks").bounding_box()
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])

        for name in ("house", "=1+1", HOSTILE):
            page.fill("#name", name)
            page.keyboard.press("Enter")
            expect(status).to_contain_text("formula" if name[0] == "=" else "Saved")
        expect(page.locator("#classes button").last).to_have_text("2" + HOSTILE)
        click(0.5, 0.9)
        page.keyboard.press("1")
        click(0.08, 0.3)
        expect(prediction).to_be_visible()
        before = prediction.get_attribute("src")
        click(0.5, 0.7)
        expect(prediction).not_to_have_attribute("src", before)
        page.keyboard.press("z")
        expect(prediction).to_have_attribute("src", before)
        title = page.locator("#title").inner_text()
        page.keyboard.press("n")
        expect(page.locator("#title")).not_to_have_text(title)
        page.reload()
        expect(status).to_have_text("Saved. Marks: 2. Frames: 1.")
        assert title.startswith("<b>") and page.title() == "Mark your ground"

        for headers in (
            {"Origin": "http://example.org"},
            {"Host": "example.org"},
            {"Content-Type": "text/plain"},
        ):
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            body = json.dumps({"action": "undo"})
            connection.request("POST", "/act", body, {"Content-Type": "application/json"} | headers)
            assert connection.getresponse().status == 403
        with pytest.raises(InputError, match="already writing"):
            MarkedSet(tmp_path / "set")
        server.popen.kill()
        server.popen.wait()
        click(0.2, 0.2)
        expect(status).to_contain_text("Not saved")

    split = Dataset(tmp_path / "set", set_aside=False).load("train")
    labels = split.labels[0].numpy()
    assert split.classes == ("house", HOSTILE) and np.mean(labels == VOID) > 0.99
    assert [labels[162, 120], labels[54, 19], labels[126, 120]] == [1, 0, VOID]
    (mask,) = (tmp_path / "set/masks").iterdir()
    mask.unlink()  # as if the kill had come just before it was written
    marks = MarkedSet(tmp_path / "set")
    assert (cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) == labels).all()
    marks.undo(), marks.undo()
    assert not [*(tmp_path / "set").glob("*/*")] and marks.classes == list(split.classes)
