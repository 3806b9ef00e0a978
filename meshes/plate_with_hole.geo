// A quarter of a strip with a central hole, in 10-node tetrahedra.
SetFactory("OpenCASCADE");
DefineConstant[radius = 5, half_width = 50, half_length = 120, thickness = 2];

Box(1) = {0, 0, 0, half_length, half_width, thickness};
Cylinder(2) = {0, 0, 0, 0, 0, thickness, radius};
BooleanDifference(3) = {Volume{1}; Delete;}{Volume{2}; Delete;};

e = 1e-3; far = 1e3;
Physical Volume("plate") = {3};
Physical Surface("across") = Surface In BoundingBox{-e, -e, -e, e, far, far};
Physical Surface("along") = Surface In BoundingBox{-e, -e, -e, far, e, far};
Physical Surface("bottom") = Surface In BoundingBox{-e, -e, -e, far, far, e};
Physical Surface("end") = Surface In BoundingBox{half_length - e, -e, -e, far, far, far};

Field[1] = MathEval;
Field[1].F = "0.1 * sqrt(x^2 + y^2)";
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;
Mesh.ElementOrder = 2;
