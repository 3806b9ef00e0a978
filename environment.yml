name: plomfx
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - setuptools
  # Finite elements
  - fenics-dolfinx=0.11
  - python-gmsh=4.15  # Its next version changes the options of the Extend field.
  - mpich
  - mpi4py
  - petsc4py
  - libblas=*=*openblas
  # Learning and design
  - numpy
  - scipy
  - numba
  - pandas
  - openpyxl
  - charset-normalizer
  - meshio
  - h5py
  - pydantic
  - threadpoolctl
  - loky
  - cloudpickle
  - psutil
  # Command line and report
  - typer
  - rich
  - jinja2
  - matplotlib-base
  - pyvista
  - mesalib  # [linux]
  # Development
  - pytest
  - pytest-xdist
  - hypothesis
  - scikit-learn
  - calculix
  - sphinx
  - myst-parser
  - ruff
  - mypy
