"""Error split into bias, variance and noise, as a person reads it."""

import polars as pl

from slopewise.document.blocks import Block, Bullets, Paragraph, Table
from slopewise.figures import counted, figure, percent

INSEPARABLE = (
    "Bias and noise cannot be told apart on real data, because the true curve is unknown. Give "
    "truth= and noise= to separate them in a simulation."
)


def simulation_blocks(table: pl.DataFrame, rows: int, repeats: int, noise: float) -> list[Block]:
    parts = table.select("name", "bias_squared", "variance", "noise", "error", "error_se")
    cells = [
        [name, *map(figure, (bias, variance, floor, bias + variance + floor, error)), figure(se, 2)]
        for name, bias, variance, floor, error, se in parts.rows()
    ]
    best = table.sort(pl.col("bias_squared") + pl.col("variance")).row(0, named=True)
    return [
        Paragraph(
            f"Each model was fitted to {repeats:,} samples of the true curve at "
            f"{counted(rows, 'row')}, with normal noise of standard deviation {figure(noise)}. The "
            "simulated error is measured apart, on fresh responses at the same rows."
        ),
        Table(["Model", "Bias²", "Variance", "Noise", "Sum", "Simulated", "Std. error"], cells),
        Paragraph(
            "Bias² is how far the average fit lies from the truth, and variance how much the fit "
            f"moves from sample to sample. Their sum is least for {best['name']}. No model can "
            f"get below the noise, {figure(noise**2)}."
        ),
    ]


def bootstrap_blocks(table: pl.DataFrame, rows: int, complete: int, repeats: int) -> list[Block]:
    parts = table.select("name", "variance", "bias_squared_plus_noise", "error")
    cells = [[name, *map(figure, figures)] for name, *figures in parts.rows()]
    sample = "" if rows == complete else f" (a random sample of {complete:,})"
    gaps = [
        f"{name} gave no prediction {percent(share, 2)} of the time, when a resample lacked a "
        "level or had too few distinct rows; those are left out."
        for name, share in table.select("name", "unpredicted").rows()
        if share > 0
    ]
    return [
        Paragraph(
            f"Each model was fitted to {repeats:,} bootstrap resamples of {counted(rows, 'row')}"
            f"{sample}, and each row predicted from the resamples that lack it. Variance is how "
            "much those predictions move."
        ),
        Table(["Model", "Variance", "Bias² + noise", "Error"], cells),
        Paragraph(
            f"{INSEPARABLE} A resample holds about 63% of the rows, so these errors run above "
            "those of compare."
        ),
        *([Bullets(gaps)] if gaps else []),
    ]
