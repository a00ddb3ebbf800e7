"""The page that `sd-seg run` writes, in a real browser."""

from datetime import datetime

import numpy as np

from sd_seg_ros.tools.simulation import faults
from support.bags import write_bag
from support.browser import browser_page
from support.commands import sd_seg
from support.frames import encode


def test_it_shows_each_stretch_and_plays_its_video(capsys, tmp_path, site, calm_frames):
    foggy, black = faults.fog(calm_frames[2], 1, np.random.default_rng(0)), 0 * calm_frames[0]
    frames = [vars(encode(rgb, "rgb8")) for rgb in (*calm_frames[:2], foggy, calm_frames[3], black)]
    (folder := tmp_path / "<img src=x>").mkdir()
    bag = write_bag(folder, "MCAP", {"/cam": frames}, [50 + 0.4 * n for n in range(5)])
    sd_seg(capsys, "run", bag, "-o", tmp_path / "out", "--calibration", site, "--hold-s", 0)
    with browser_page() as page:
        page.goto((tmp_path / "out/report.html").as_uri())
        assert "<img src=x>" in page.inner_text("h1")
        doubt, fault = page.locator("section h3").all_inner_texts()
        assert (
            doubt.startswith(str(datetime.fromtimestamp(1e9 + 50.8))[:-3]) and "unfamiliar" in doubt
        )
        assert "blind" in fault and page.locator("section.fault").count() == 1
        assert (
            page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
            == [480] * 2
        )
        page.wait_for_function("document.querySelector('video').duration > 1.5")
