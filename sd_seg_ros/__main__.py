"""`python -m sd_seg_ros` is `sd-seg`."""

from sd_seg_ros.cli.main import main

main()
