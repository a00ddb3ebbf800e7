"""A model's figures, and the report that shows them."""
