"""The page that `sd-seg run` writes, in a real browser."""

import base64
import json
import os
import signal
from datetime import datetime
from itertools import pairwise

import cv2
import numpy as np
import pytest

from sd_seg_ros import Segmenter
from sd_seg_ros.cli.main import main
from sd_seg_ros.media.images import write_image
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.views.report.events import MOST_LISTED, MOST_PICTURED, Events
from sd_seg_ros.views.report.series import MOST_POINTS, Point, Series
from sd_seg_ros.views.report.wording import KINDS
from support import robot_bags as bags
from support.browser import browser_page
from support.commands import status_of
from support.robot_bags import DEPTH, IMAGE, LENS, MOUNT, PaintedLabels, standing_camera
from support.scenes import ROAD, block, render

GRAB = """async video => {
    while (video.seeking || video.readyState < 2) await new Promise(go => setTimeout(go, 5));
    const canvas = new OffscreenCanvas(128, 96), pen = canvas.getContext("2d");
    pen.drawImage(video, 0, 0, 128, 96);
    return [...pen.getImageData(0, 0, 128, 96).data];
}"""
BLACK = np.zeros((96, 128, 3), np.uint8)


class Doubting(PaintedLabels):
    """It is unsure of a picture whose last pixel is white."""

    def unscaled(self, rgb):
        result = super().unscaled(rgb)
        result.confidence[:] = 0.5 if rgb[-1, -1].min() == 255 else 1
        return result


def doubtful(time_s):
    rgb = bags.painted(render(LENS, MOUNT)[0], time_s)
    rgb[-1, -1] = 255
    return rgb


@pytest.fixture(scope="module")
def browser():
    with browser_page("--allow-file-access-from-files") as page:
        page.on("pageerror", lambda error: pytest.fail(str(error)))
        yield page


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """10 s at 20 Hz. Each of the first four causes is on one frame, and then the camera fails."""
    folder, recorder = tmp_path_factory.mktemp("<img src=x>"), standing_camera()
    odd = {23: bags.image(1.15, doubtful(1.15)), 29: bags.image(1.45, BLACK)}
    odd[71] = bags.image(3.55, BLACK) | {"data": b"cut short"}
    for n in (*range(100), *range(140, 170)):
        if n in odd:
            recorder.add(IMAGE, n / 20, odd[n])
        else:
            recorder.frame(n / 20, [block(2, label=ROAD)] * (n == 11), depth_after_s=0)
    recorder.add("/cam/camera_info", 10, bags.camera_info(10, LENS))
    bag = recorder.write(folder / "<img src=x>")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Segmenter, "from_options", lambda options, passes: Doubting())
        flags = "--against", DEPTH, "--set", "max_rate_hz=99"
        assert status_of(main, ["run", bag, "-o", folder / "out", *flags]) == 2
    return folder / "out"


@pytest.fixture
def page(browser, eventful):
    browser.set_viewport_size({"width": 1280, "height": 800})
    browser.goto((eventful / "report.html").as_uri())
    return browser


def opened(browser, tmp_path, name="out"):
    browser.goto((tmp_path / name / "report.html").as_uri())
    return browser


def spans(page, state):
    """The times that the chart fills with that state."""
    script = """all => all.map(e => [+e.getAttribute("x"), +e.getAttribute("width")])"""
    x, width = np.transpose(page.eval_on_selector_all(f"rect.{state}", script))
    left, right = page.evaluate("[x(0), x(10)]")
    times = 10 * (np.column_stack([x, x + width]) - left) / (right - left)
    return np.unique(times.round(2), axis=0).tolist()


def at_second(page, seconds):
    return {"position": {"x": page.evaluate(f"x({seconds})"), "y": 80}}


def on_screen(page):
    return np.reshape(page.eval_on_selector("video", GRAB), (96, 128, 4))[..., :3]


def decoded(image):
    data = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def test_it_leads_with_the_verdict_and_then_the_worst_moment(page):
    assert "<img src=x>" in page.inner_text("h1") and not page.locator("#caveats").count()
    assert page.locator("h2").all_inner_texts()[:2] == ["Needs attention", "The worst moments"]
    worst = page.locator("article").first
    assert "too long" in worst.inner_text() and "measured at 2.00 m" in worst.inner_text()
    assert worst.locator("figcaption").all_inner_texts() == ["Camera", "Overlay", "From above"]
    assert page.eval_on_selector_all("article img", "all => all.every(x => x.naturalWidth)")


def test_an_outage_is_a_fault_while_it_lasts_and_no_doubt_afterwards(page):
    assert np.allclose(spans(page, "outage"), [[5.45, 7], [8.95, 10]], atol=0.02)
    assert np.allclose(spans(page, "doubt"), [[1.15, 1.2]], atol=0.02)
    assert [7, 7.05] in spans(page, "held")
    assert "never came back" in page.inner_text("#verdict")
    assert "until the recording's end" in page.inner_text("body")


def test_causes_that_are_close_keep_their_own_words_times_and_pictures(page):
    doubt, blind = (page.locator(f"article[data-code={x}]") for x in ("uncertain", "blind"))
    assert "The labels ahead were uncertain" in doubt.inner_text()
    assert "The camera saw nothing" in blind.inner_text()
    for event, time_s in (doubt, 1.15), (blind, 1.45):
        began = datetime.fromisoformat(event.locator(".began").inner_text())
        assert began.timestamp() == pytest.approx(bags.START_S + time_s, abs=0.002)
    assert (
        decoded(blind.locator("img").first).max() == 0 < decoded(doubt.locator("img").first).max()
    )


def test_every_reason_of_a_recording_has_words():
    assert {each.value for each in Reason} - set(KINDS) == {"starting", "paused", "error"}


def test_unreadable_frames_are_counted_and_have_no_risk(page):
    assert "1 of 130 frames could not be read" in page.inner_text("#verdict")
    page.locator("svg").hover(**at_second(page, 3.57))
    tooltip = page.inner_text("#tooltip")
    assert "could not be read" in tooltip and "Risk" not in tooltip
    assert page.get_attribute("path.risk", "d").count("M") == 3  # it also breaks at the outage


def test_play_it_stays_on_the_page_and_lands_on_the_pictured_frame(page):
    address = page.url
    page.evaluate("document.querySelector('video').play = () => window.played = true")
    for code in "uncertain", "blind":
        event = page.locator(f"article[data-code={code}]")
        event.get_by_text("Play it").click()
        pictured, differences = decoded(event.get_by_alt_text("Overlay")), []
        for step_s in 0, -0.2, 0.4:  # where it landed, and the frames to either side
            page.evaluate(f"video.currentTime += {step_s}")
            differences.append(abs(on_screen(page) - pictured).mean())
        assert differences[0] < min(10, *differences[1:]), code
    assert page.url == address and 0 <= page.locator("video").bounding_box()["y"] < 400
    page.wait_for_function("window.played")


def test_a_click_on_the_chart_moves_the_video_also_to_a_fault_of_one_frame(page):
    def banner(seconds):
        page.locator("svg").click(**at_second(page, seconds))
        red, green, _ = np.median(on_screen(page)[:12], (0, 1))
        return "red" if red > 3 * green else "amber" if red > green else "green"

    seconds = 0.3, 1.17, 1.47, 1.52, 3, 3.57, 6, 8.3, 9.5
    assert " ".join(map(banner, seconds)) == "green amber red amber green red red green red"


@pytest.mark.parametrize("width", [360, 1280])
def test_the_chart_is_legible_at_any_width(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("width === svg.parentElement.clientWidth")
    boxes = [each.bounding_box() for each in page.locator("svg .tick").all()]
    assert len(boxes) >= 5 and min(box["height"] for box in boxes) >= 12
    assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))
    page.locator("svg").hover(**at_second(page, 8.3))
    assert "Clearance 10.00 m" in page.inner_text("#tooltip")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_stills_keep_their_own_reasons(run, browser, tmp_path, monkeypatch):
    monkeypatch.setattr(Segmenter, "from_options", lambda options, passes: Doubting())
    names = "a", "<b>b", "c"
    for name, rgb in zip(names, [doubtful(0), BLACK, doubtful(1)], strict=True):
        write_image(tmp_path / f"in/{name}.png", rgb)
    run(tmp_path / "in")
    assert sorted(opened(browser, tmp_path).locator("article h3").all_inner_texts()) == [
        "The camera saw nothing <b>b",
        "The labels ahead were uncertain a",
        "The labels ahead were uncertain c",
    ]


def calm_bag(tmp_path):
    recorder = standing_camera()
    for n in range(8):
        recorder.frame(n / 5)
    return recorder.write(tmp_path / "bag")


@pytest.mark.parametrize(
    ("flags", "said"),
    [(("--every", 4), "one frame in 4"), (("--frames", "2:4"), "frames 2 to 3 of 8")],
)
def test_a_part_does_not_look_like_a_whole_run(run, browser, tmp_path, flags, said):
    outcome, _, summary = run(calm_bag(tmp_path), *flags)
    page = opened(browser, tmp_path)
    assert page.inner_text("h1").startswith("Part of") and said in page.inner_text("#caveats")
    assert said in outcome.out and said in summary["caveats"][0] and not summary["outages"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_a_report_and_the_old_one(run, browser, tmp_path, monkeypatch, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it

    class Interrupted(PaintedLabels):
        calls = 0

        def unscaled(self, rgb):
            self.calls += 1
            if self.calls == 4:
                os.kill(os.getpid(), number)
            return super().unscaled(rgb)

    def interrupted_run():
        with monkeypatch.context() as patch:
            patch.setattr(Segmenter, "from_options", lambda options, passes: Interrupted())
            return run(bag)

    bag, out = calm_bag(tmp_path), tmp_path / "out"
    outcome, rows, _ = interrupted_run()
    assert outcome.status == 130 and len(rows) == 3
    assert "ended after 3 of 8 frames" in opened(browser, tmp_path).inner_text("#caveats")
    browser.wait_for_function("document.querySelector('video').duration > 0.5")

    assert len(run(bag)[1]) == 8 and not (out / "unfinished").exists()
    whole = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert "unfinished/report.html" in interrupted_run()[0].err
    assert whole == {path: path.read_bytes() for path in whole} and len(whole) == 2 * 8 + 4
    assert json.loads((out / "unfinished/summary.json").read_text())["frames"] == 3


def test_a_long_run_keeps_its_one_short_fault_and_its_worst_events():
    series, events = Series(), Events()
    for n in range(30_000):
        series.add(Point(n / 30, (n + 1) / 30, "fault" if n == 12_345 else "doubt", 0, []))
        if n % 100 == 0:
            event = events.at("uncertain", "", n / 30, (n - 1) / 30)
            event.size, event.pictures = n % 7000, {"Camera": ""}
    assert MOST_POINTS / 3 < len(series.points) <= MOST_POINTS
    assert [each.start for each in series.points if each.state == "fault"] == [12_345 / 30]
    kept = events.by_gravity()
    assert (events.counts.total(), len(kept), kept[0].size) == (300, MOST_LISTED, 6900)
    assert sum(bool(each.pictures) for each in kept) == MOST_PICTURED
