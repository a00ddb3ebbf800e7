"""`sd-seg-train label`: the page, its server, and the folder of marks that it writes."""
