"""The page that `sd-seg run` writes: the verdict, the worst moments, a chart and a video."""
