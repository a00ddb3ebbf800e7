"""Makes a set's masks say more, from its boxes, its depth images and an object detector."""
