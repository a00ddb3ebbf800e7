"""Training batches: random crops, camera artefacts and pasted obstacles."""
