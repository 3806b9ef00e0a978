// A cantilever along x, in 20-node hexahedra.
SetFactory("OpenCASCADE");
DefineConstant[length = 100, width = 10, depth = 5];

Box(1) = {0, 0, 0, length, width, depth};
Transfinite Curve{1:8} = 4;
Transfinite Curve{9:12} = 31;
Transfinite Surface{:};
Recombine Surface{:};
Transfinite Volume{1};

Physical Volume("beam") = {1};
Physical Surface("root") = {1};
Physical Surface("tip") = {2};

Mesh.ElementOrder = 2;
Mesh.SecondOrderIncomplete = 1;
