"""Labels that nobody drew: from a teacher model, and from pasted things."""
