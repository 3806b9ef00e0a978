"""The commands that learn from a user's table."""

from pathlib import Path
from typing import Annotated

import typer

from plomfx.cli.common import Seed, prepare_outputs, say

Data = Annotated[
    Path,
    typer.Argument(
        exists=True,
        help="A table (text, xlsx, npy, mat), a study's folder, or a saved model (.npz).",
    ),
]
Output = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        dir_okay=False,
        help="Ends in .csv, .tsv, .txt, .xlsx, .npy or .mat; for a study also in .npz or .vtu.",
    ),
]
Report = Annotated[
    bool,
    typer.Option(
        "--report", help="Check on held-out rows, and write an HTML page beside the output."
    ),
]
Groups = Annotated[
    str | None, typer.Option(help="A column whose equal values mark dependent rows.")
]
Ignore = Annotated[
    list[str] | None, typer.Option(help="Columns not to learn, separated by commas.")
]
Supports = Annotated[
    list[str] | None,
    typer.Option(
        "--support", help="NAME=real, positive, integer, levels or LOW:HIGH. May be repeated."
    ),
]
DropMissing = Annotated[
    bool, typer.Option("--drop-missing", help="Leave out the rows that lack a number.")
]
KeepOutliers = Annotated[
    bool,
    typer.Option(
        "--keep-outliers", help="Learn from outliers too, in place of taking them as gaps."
    ),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(help="The output columns, separated by commas; by default all others."),
]
Method = Annotated[
    str, typer.Option(help="'auto' for plomfx's own sampler, or 'paper' for PLoM as published.")
]
Normalize = Annotated[
    bool,
    typer.Option("--normalize", help="With --method paper, keep the variances by multipliers."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        help="NAME=VALUE for components, pca_tolerance, bandwidth, kernel_width, basis_size, "
        "burn_in, spacing or partition, and with --method paper for scaling, jump, damping, step, "
        "draws, normalize or normalize_tolerance. May be repeated.",
    ),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet, or the .mat variable, to read.")]
Decimal = Annotated[str | None, typer.Option(help="'.' or ',', where the file does not show it.")]


def learn(
    data: Data,
    output: Output,
    rows: Annotated[
        int | None,
        typer.Option(
            "--rows", "-n", min=1, help="How many rows to draw; 10,000, or fewer of large fields."
        ),
    ] = None,
    seed: Seed = 0,
    report: Report = False,
    save: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also save the model (.npz).")
    ] = None,
    partition: Annotated[
        bool, typer.Option("--partition", help="Learn independent groups apart.")
    ] = False,
    measured: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="A table of measured rows that update the data's."
        ),
    ] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(help="Their errors' standard deviation: VALUE, or NAME=VALUE repeated."),
    ] = None,
    method: Method = "auto",
    normalize: Normalize = False,
    settings: Settings = None,
    groups: Groups = None,
    ignore: Ignore = None,
    support: Supports = None,
    drop_missing: DropMissing = False,
    keep_outliers: KeepOutliers = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Draw new rows like a table's, or new runs like a study's, with their curves and fields."""
    from plomfx.cli import tasks
    from plomfx.cli.measured import Measurements
    from plomfx.cli.source import MODEL_SUFFIX, Source

    if save and save.suffix.lower() != MODEL_SUFFIX:
        raise ValueError(f"the name {save.name!r} must end in {MODEL_SUFFIX}")
    if noise and not measured:
        raise ValueError("--noise is that of measured rows, so it needs --measured")
    if measured and (save or report):
        raise ValueError(
            "--save and --report are of the model before an update; leave out --measured"
        )
    page = _prepare([data, *filter(None, [measured])], output, report, save, takes_arrays=True)
    measurements = Measurements.read(measured, noise or [], decimal) if measured else None
    source = Source(
        data, groups, ignore or [], support or [], drop_missing, keep_outliers, sheet, decimal
    )
    source.configure(method, normalize, settings or [])
    measurements = measurements and measurements.ignoring(source)
    with source.noting_warnings():
        others = tasks.learn(source, seed, partition, rows, output, page, save, measurements)
    _done(output, *others, page, save)


def predict(
    data: Data,
    at: Annotated[
        list[str],
        typer.Option(help="A table of values of some columns, or NAME=VALUE for each of those."),
    ],
    output: Output,
    outputs: Outputs = None,
    samples: Annotated[
        int | None,
        typer.Option(min=0, help="New curves and fields to draw at each point; by default 10."),
    ] = None,
    conditional_bandwidth: Annotated[
        float | None,
        typer.Option(help="Predict by the kernel conditional, with this s in standard deviations."),
    ] = None,
    learned_rows: Annotated[
        int | None,
        typer.Option(min=2, help="Predict by the kernel conditional, over so many learned rows."),
    ] = None,
    seed: Seed = 0,
    report: Report = False,
    method: Method = "auto",
    normalize: Normalize = False,
    settings: Settings = None,
    groups: Groups = None,
    ignore: Ignore = None,
    support: Supports = None,
    drop_missing: DropMissing = False,
    keep_outliers: KeepOutliers = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Predict the other columns, or a study's outputs, with their uncertainty at given points."""
    from plomfx.cli import tasks
    from plomfx.cli.points import Asked
    from plomfx.cli.source import Source

    asked = Asked.read(at, decimal)
    page = _prepare([data, *filter(None, [asked.path])], output, report, takes_arrays=True)
    source = Source(
        data, groups, ignore or [], support or [], drop_missing, keep_outliers, sheet, decimal
    )
    source.configure(method, normalize, settings or [])
    source.configure_kernel(conditional_bandwidth, learned_rows, report)
    with source.noting_warnings():
        others = tasks.predict(source, seed, asked, outputs or [], samples, output, page)
    _done(output, *others, page)


def impute(
    data: Data,
    output: Output,
    seed: Seed = 0,
    groups: Groups = None,
    ignore: Ignore = None,
    support: Supports = None,
    keep_outliers: KeepOutliers = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Fill a table's empty cells and outliers, each with its uncertainty."""
    from plomfx.cli import tasks
    from plomfx.cli.source import Source

    _prepare([data], output, False)
    source = Source(data, groups, ignore or [], support or [], False, keep_outliers, sheet, decimal)
    with source.noting_warnings():
        tasks.impute(source, seed, output)
    _done(output)


def sensitivity(
    data: Data,
    inputs: Annotated[
        list[str] | None,
        typer.Option(help="The input columns, separated by commas; by default a study's own."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="Text or .xlsx; by default sensitivity.csv."
        ),
    ] = None,
    outputs: Outputs = None,
    seed: Seed = 0,
    report: Report = False,
    groups: Groups = None,
    ignore: Ignore = None,
    drop_missing: DropMissing = False,
    keep_outliers: KeepOutliers = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Find each input's share of each output's variance (Shapley effects, Sobol indices)."""
    from plomfx.cli import tasks
    from plomfx.cli.source import NUMBERS_ONLY, Source
    from plomfx.io import check_replaceable

    path = output or tasks.SENSITIVITY_TABLE
    if path.suffix.lower() in NUMBERS_ONLY:
        raise ValueError("the indices have names, so they need a text table or .xlsx")
    page = _prepare([data], path, report)
    if output is None:
        check_replaceable(path.parent, [path.name])
    source = Source(data, groups, ignore or [], [], drop_missing, keep_outliers, sheet, decimal)
    with source.noting_warnings():
        tasks.sensitivity(source, seed, inputs or [], outputs or [], output, page)
    _done(path, page)


def _prepare(
    inputs: list[Path], output: Path, report: bool, *others: Path | None, takes_arrays: bool = False
) -> Path | None:
    """Check the outputs before any work, and return the report's path."""
    from plomfx.cli.array_files import ARRAY_SUFFIXES
    from plomfx.cli.source import MODEL_SUFFIX, study_folder
    from plomfx.io import check_output, check_replaceable
    from plomfx.runs.folders import result_files

    folder = study_folder(inputs[0])
    takes_arrays &= bool(folder) or inputs[0].suffix.lower() == MODEL_SUFFIX
    if not (takes_arrays and output.suffix.lower() in ARRAY_SUFFIXES):
        check_output(output)
    page = output.with_suffix(".html") if report else None
    results = [folder / name for name in result_files(folder)] if folder else []
    prepare_outputs([*inputs, *filter(Path.exists, results)], [output, page, *others])
    if page:
        check_replaceable(page.parent, [page.name])
    return page


def _done(*paths: Path | None) -> None:
    say(f"Wrote {', '.join(str(path) for path in paths if path)}")
