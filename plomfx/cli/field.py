"""The command that puts a random field on a user's mesh."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plomfx.cli.common import Seed, check_disk, say

if TYPE_CHECKING:
    import numpy as np


def field(
    mesh: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A mesh: .msh .xdmf .vtu .pvtu .inp")
    ],
    length: Annotated[str, typer.Option(help="The correlation length, or three with commas.")],
    young: Annotated[float | None, typer.Option(help="Of an isotropic mean.")] = None,
    poisson: Annotated[float | None, typer.Option(help="Of an isotropic mean.")] = None,
    mean: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="Or a square table. A 6 × 6 one is a Voigt stiffness: 11 22 33 23 13 12.",
        ),
    ] = None,
    young_dispersion: Annotated[
        float, typer.Option(help="The coefficient of variation of Young's modulus at a point.")
    ] = 0.0,
    coupon: Annotated[
        str | None, typer.Option(help="Or between gauge volumes of these sizes, with commas.")
    ] = None,
    dispersion: Annotated[float, typer.Option(help="Or δ of the anisotropic fluctuations.")] = 0.0,
    symmetry: Annotated[str | None, typer.Option(help="A class, such as isotropic.")] = None,
    class_dispersion: Annotated[float, typer.Option(help="Within that class.")] = 0.0,
    correlation: Annotated[
        str, typer.Option(help="sinc2, exponential, squared_exponential or matern.")
    ] = "sinc2",
    lower: Annotated[float | None, typer.Option(help="A bound, as a multiple of the mean.")] = None,
    upper: Annotated[float | None, typer.Option(help="A bound, as a multiple of the mean.")] = None,
    region: Annotated[list[str] | None, typer.Option(help="Only these named regions.")] = None,
    nodes: Annotated[bool, typer.Option("--nodes", help="At nodes, not cell centres.")] = False,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="Realizations.")] = 1,
    seed: Seed = 0,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write.")
    ] = Path("results/field"),
) -> None:
    """Put realizations of a random elasticity or conductivity field on a mesh."""
    from plomfx.fields import ElasticityField, MatrixField
    from plomfx.io import read_mesh
    from plomfx.runs import is_coordinator
    from plomfx.studies.field import write_realizations

    if not (young_dispersion or dispersion or class_dispersion):
        raise ValueError(
            "give --dispersion, --young-dispersion, or --symmetry with --class-dispersion"
        )
    if coupon and not young_dispersion:
        raise ValueError("--coupon needs --young-dispersion, the scatter between such coupons")
    build: Callable[..., MatrixField] = MatrixField
    if young_dispersion:
        sizes = _numbers(coupon, "--coupon takes three sizes with commas") if coupon else None
        build = functools.partial(ElasticityField, young_dispersion=young_dispersion, coupon=sizes)
    lengths = _numbers(length, "--length takes one number, or three with commas")
    model = build(
        _mean(young, poisson, mean),
        dispersion,
        lengths if len(lengths) > 1 else lengths[0],
        symmetry=symmetry,
        class_dispersion=class_dispersion,
        lower=lower,
        upper=upper,
        correlation=correlation,
    )
    if not is_coordinator():
        return
    for path in filter(None, [mesh, mean]):
        if path.resolve().parent == output.resolve() and path.resolve().match("realization-*"):
            raise ValueError(f"the results would overwrite {path}; choose another folder")
    cells = read_mesh(mesh)
    check_disk(output, 15 * model.size**2 * count * len(cells.cells(*region or ())))
    write_realizations(
        model, cells, output, count=count, seed=seed, regions=region or (), at_nodes=nodes
    )
    say(f"Wrote {output}: report.html, and a .vtu and a .csv for each realization.")


def _numbers(text: str, rule: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise ValueError(f"{rule}: {text!r}") from None


def _mean(young: float | None, poisson: float | None, path: Path | None) -> "np.ndarray":
    from plomfx.fields import from_voigt, isotropic
    from plomfx.io import read_table

    if path is None and young is not None and poisson is not None:
        return isotropic(young=young, poisson=poisson)
    if path is None or young is not None or poisson is not None:
        raise ValueError("give either --young and --poisson, or --mean")
    matrix = read_table(path).numbers.to_numpy()
    return from_voigt(matrix) if matrix.shape == (6, 6) else matrix
