"""From loads on points, edges, surfaces and volumes to forces at the nodes."""
