"""`python -m sd_seg_training` is `sd-seg-train`."""

from sd_seg_training.cli import main

main()
