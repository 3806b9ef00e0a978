"""How a study file names a place of its part."""

#: What `on` takes. ``str`` of it is the name of its set in the mesh.
Place = str
