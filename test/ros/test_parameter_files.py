import pytest

from sd_seg_ros.ros.parameter_files import missed_sections

VALUES = "{ros__parameters: {range_m: 5}}"


@pytest.mark.parametrize(
    ("text", "missed"),
    [
        (f"costmap: {VALUES}", True),
        (f"/robot/seg/costmap: {VALUES}", True),
        (f"/**/costmap: {VALUES}", False),
        (f"/*/costmap: {VALUES}", False),
        (f"seg: {{costmap: {VALUES}}}", False),
        (f"/rear/costmap: {VALUES}\n/seg/costmap: {VALUES}", False),
        (f"planner: {VALUES}", False),
    ],
)
def test_a_section_that_ros_will_not_apply_is_named(tmp_path, text, missed):
    (tmp_path / "a.yaml").write_text(text)
    args = ["--ros-args", "--params-file", str(tmp_path / "a.yaml")]
    warnings = list(missed_sections(args, "/seg/costmap"))
    assert len(warnings) == missed and all("/**/costmap" in each for each in warnings)
