// An L-shaped bracket with a hole in its arm, in millimetres.
// Each constant can be a design variable of a study file.
SetFactory("OpenCASCADE");
DefineConstant[thickness = 8, hole = 6, fillet = 6, size = 4];
length = 80; height = 50; width = 30;

Box(1) = {0, 0, 0, thickness, width, height};
Box(2) = {0, 0, 0, length, width, thickness};
Box(3) = {thickness, 0, thickness, fillet, width, fillet};
Cylinder(4) = {thickness + fillet, 0, thickness + fillet, 0, width, 0, fillet};
Cylinder(5) = {length - 22, width / 2, 0, 0, 0, thickness, hole};
BooleanDifference(6) = {Volume{3}; Delete;}{Volume{4}; Delete;};
BooleanUnion(7) = {Volume{1}; Delete;}{Volume{2, 6}; Delete;};
BooleanDifference(8) = {Volume{7}; Delete;}{Volume{5}; Delete;};

e = 1e-3;
Physical Volume("bracket") = {8};
Physical Surface("wall") = Surface In BoundingBox{-e, -e, -e, e, width + e, height + e};
Physical Surface("tip") = Surface In BoundingBox{length - e, -e, -e, length + e, width + e, height};
// The fillet, the top of the arm and the hole: all faces that do not touch the wall.
Physical Surface("inside") = Surface In BoundingBox{1, -e, -e, length + e, width + e, height + e};

Mesh.MeshSizeMax = size;
Mesh.MeshSizeFromCurvature = 12;
Mesh.ElementOrder = 2;
