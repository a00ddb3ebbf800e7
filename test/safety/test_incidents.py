from sd_seg_ros.safety.incidents import MOST_BYTES, Incidents


def incidents_of(flags, size=1):
    """A frame a second, with the flag up at each `#`, and a fault at each `X`."""
    incidents, found = Incidents(before_s=2, after_s=3), []
    for now, flag in enumerate(flags):
        incidents.add(now, now, size)
        incidents.flag(now, "camera", flag in "#X", flag == "X")
        found += filter(None, [incidents.finished(now)])
    return found


def test_an_incident_is_the_seconds_around_a_rising_flag_however_it_flaps():
    assert incidents_of("####....#.......") == [[6, 7, 8, 9, 10, 11]]
    assert (
        len(incidents_of("...." + "#." * 40)) == len(incidents_of(".." + "#" * 40 + ".#....")) == 1
    )
    assert len(incidents_of("..#" + "." * 12 + "#....")) == 2


def test_large_frames_shorten_it_and_do_not_fill_memory():
    assert incidents_of("....#....", size=MOST_BYTES / 3) == [[4, 5, 6]]


def test_a_camera_that_dies_soon_after_a_doubt_is_an_incident_too():
    assert incidents_of("..#.....XXXXXXXX")[1:] == [[6, 7, 8, 9, 10, 11]]


def test_a_second_request_without_new_frames_gets_the_last_ones():
    incidents = Incidents(before_s=2, after_s=3)
    incidents.add(0, "frame", 1)
    for now in (1, 20):
        incidents.begin(now)
        assert incidents.finished(now + 3) == ["frame"]


def test_a_camera_that_dies_soon_after_a_brief_fault_is_an_incident_and_a_flapping_one_is_not():
    assert incidents_of("..X.....XXXXXXXX")[1:] == [[6, 7, 8, 9, 10, 11]]
    assert len(incidents_of(".." + "X." * 20)) == 1


def test_a_request_during_an_incident_makes_it_longer():
    incidents = Incidents(before_s=1, after_s=3)
    for now in range(8):
        incidents.add(now, now, 1)
        if now in (2, 3, 4):
            incidents.begin(now)
        assert incidents.finished(now) == (list(range(1, 8)) if now == 7 else [])
