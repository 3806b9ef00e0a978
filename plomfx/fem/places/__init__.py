"""Places on a mesh, found by their shape: faces, planes, cylinders, boxes, corners and points."""
