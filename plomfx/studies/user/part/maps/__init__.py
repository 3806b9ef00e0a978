"""A part's fields as statistics over its runs. Only ``solved`` needs DOLFINx."""
