"""Mathematics in TeX's notation, which LaTeX and Markdown share."""

from collections.abc import Callable
from typing import assert_never

from slopewise.document import maths

_SMALL_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega"
)
_CAPITAL_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_OTHER = (
    "times cdot div pm mp approx ne le ge equiv propto to leftarrow leftrightarrow Rightarrow "
    "infty partial cap cup neg in surd vdots ldots cdots mu sim"
)
SIGNS = {"−": "-", "′": r"\prime "} | {
    mark: f"\\{name} "
    for marks, names in [
        ("αβγδεζηθικλμνξπρςστυφχψω", _SMALL_GREEK),
        ("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITAL_GREEK),
        ("×·÷±∓≈≠≤≥≡∝→←↔⇒∞∂∩∪¬∈√⋮…⋯µ~", _OTHER),
    ]
    for mark, name in zip(marks, names.split(), strict=True)
}
_IN_MATHS = SIGNS | {"Σ": r"{\textstyle\sum}\,", "|": r"\mid ", "%": r"\%", "<": "< "}


def tex(math: maths.Math, words: Callable[[str], str]) -> str:
    """`words` writes plain text, which each format must escape in its own way."""
    return "".join(_atom(atom, words) for atom in maths.atoms(math)).strip()


def _atom(atom: maths.Atom, words: Callable[[str], str]) -> str:
    base = atom.base
    match base:
        case maths.Symbol():
            written = _symbol(base)
        case maths.Words():
            written = words(base.text)
        case maths.Over():
            written = rf"\frac{{{_full(base.top, words)}}}{{{_full(base.bottom, words)}}}"
        case maths.Root():
            written = rf"\sqrt{{{tex(base.body, words)}}}"
        case maths.Bracketed():
            written = rf"\left({tex(base.body, words)}\right)"
        case maths.Grid():
            left, right = "r" * base.bar, "r" * (len(base.rows[0]) - base.bar)
            columns = f"{left}|{right}" if left else right
            rows = r" \\ ".join(" & ".join(tex(cell, words) for cell in row) for row in base.rows)
            written = rf"\left[\begin{{array}}{{{columns}}} {rows} \end{{array}}\right]"
        case _:
            assert_never(base)
    if atom.below:
        written += f"_{{{_signs(atom.below)}}}"
    if atom.above:
        written += f"^{{{_signs(atom.above).strip()}}}"
    return written


def _full(math: maths.Math, words: Callable[[str], str]) -> str:
    """A fraction within a fraction would otherwise shrink past reading."""
    written = tex(math, words)
    return rf"\displaystyle\,{written}\," if r"\frac{" in written else written


def _signs(text: str) -> str:
    return "".join(_IN_MATHS.get(mark, mark) for mark in text)


def _symbol(symbol: maths.Symbol) -> str:
    if symbol.kind == "name":
        return rf"\mathrm{{{symbol.text}}}"
    if symbol.kind == "number" and "e" in symbol.text:
        mantissa, exponent = symbol.text.split("e")
        return rf"{{{mantissa}\times 10^{{{exponent}}}}}"
    if symbol.accent:
        return {maths.BAR: r"\bar", maths.HAT: r"\hat"}[
            symbol.accent
        ] + f"{{{_signs(symbol.text)}}}"
    return _signs(symbol.text)
