"""A comparison as a person reads it: the table, the recommendation and what was assumed."""

import math

from slopewise.comparison.candidates import Candidate, Contest
from slopewise.document.blocks import Block, Bullets, Code, Paragraph, Table, Verdict
from slopewise.document.request import Request
from slopewise.errors import quoted
from slopewise.figures import counted, digits_to_tell_apart, figure, listed, named_rows
from slopewise.fitting.words import left_out_sentences


def comparison_blocks(contest: Contest, request: Request) -> list[Block]:
    rows, notes = contest.rows, note_sentences(contest)
    lost = left_out_sentences(rows.left_out, {}, rows.count)
    untested = left_out_sentences(rows.test_left_out, {}, rows.test_count)
    lost += [f"In the test table, {sentence}" for sentence in untested]
    blocks: list[Block] = [
        *map(Paragraph, [scheme_sentence(contest), *lost]),
        scores_table(contest),
    ]
    blocks += [Paragraph(recommendation(contest)), Code(fit_command(contest.recommended, request))]
    return [*blocks, verdict(contest), *([Bullets(notes)] if notes else [])]


def scheme_sentence(contest: Contest) -> str:
    scheme, count, seed = contest.scheme, contest.rows.count, f" (seed {contest.seed})"
    rows, folds, column = counted(count, "row"), len(scheme.splits), scheme.column
    tested = next(iter(contest.scored.test.values())).rows + contest.scored.unscored.rows
    if scheme.kind == "hold-out":
        how = f"a random {tested:,} of {rows} held out{seed}"
        if column is not None and scheme.splits[0].later_too:
            how = f"{tested:,} of {rows} held out in whole groups of {column}{seed}"
        elif column is not None:
            how = f"the last {tested:,} of {rows} in order of {column}, held out"
    else:
        how = {
            "k-fold": f"{folds}-fold cross-validation on {rows}{seed}",
            "leave-one-out": f"leave-one-out cross-validation on {rows}",
            "grouped": f"{folds} folds of {rows} that keep each {column} together{seed}",
            "forward": f"{counted(folds, 'fold')} of {rows} in order of {column}, "
            "each predicted from all before it",
            "test-table": f"a test table of {counted(tested, 'row')}, after training on {rows}",
        }[scheme.kind]
    weights = contest.rows.design.weights
    weighted = f", weighted by {weights.label}," if weights else ""
    return f"Mean squared error of {contest.units.target.label}{weighted} from {how}."


def scores_table(contest: Contest) -> Table:
    best, chosen = contest.candidates[0], contest.recommended
    digits = min(7, digits_to_tell_apart(best.test_mse, contest.ceiling, 4))

    def cells(one: Candidate) -> list[str]:
        near = "near best" if one.test_mse <= contest.ceiling else ""
        errors = [figure(error, digits) for error in (one.train_mse, one.test_mse)]
        errors.append(figure(one.test_mse_se, 2))
        return [one.name, *errors, "our pick" if one is chosen else near]

    rows = [*map(cells, contest.candidates)]
    return Table(["Model", "Training", "Test", "Std. error", ""], rows, "lrrrl")


def _called(one: Candidate) -> str:
    if one.role == "knn":
        return one.name.replace(",", " with")
    return f"the {one.name}" if one.role in ("mean", "polynomial") else one.name


def recommendation(contest: Contest) -> str:
    chosen, best = contest.recommended, contest.candidates[0]
    why = f"the simplest model within one standard error of the best ({_called(best)})"
    if chosen is best:
        why = "it predicts best, and nothing simpler comes within one standard error"
    return (
        f"Recommended: {_called(chosen)}, {'as ' if chosen is best else ''}{why}. Its root mean "
        f"squared error on unseen rows is {figure(math.sqrt(chosen.test_mse), 3)}."
    )


def fit_command(one: Candidate, request: Request) -> str:
    """`request` is for `fit`, with the options that carry over to it."""
    if one.role != "knn":
        return request.command(one.formula, method=one.kind and one.kind.name)
    return request.command(one.formula, method="knn", k=None if one.tuned else one.k)


def verdict(contest: Contest) -> Verdict:
    """On the user's own formula."""
    own, chosen = contest.own, contest.recommended
    errors = (
        f"Its error is {figure(own.train_mse)} on the rows that it was fitted to and "
        f"{figure(own.test_mse)} on others"
    )
    if own is chosen:
        text = f"{own.name} shows no sign of underfitting or overfitting. {errors}"
        return Verdict("ok", "Good enough", f"{text}, and nothing else tried does clearly better.")
    if own.test_mse <= contest.ceiling:
        simpler = chosen.flexibility < own.flexibility
        risky = "so its extra terms risk overfitting for no clear gain"
        spare = risky if simpler else "so choose by meaning"
        text = f"{own.name} does not underfit, but {_called(chosen)} predicts as well, {spare}."
        if simpler:
            return Verdict("unclear", "More than is needed", text)
        return Verdict("ok", "Good enough", text)
    rival = f"{_called(chosen)} reaches {figure(chosen.test_mse)}"
    if own.train_mse < chosen.train_mse:
        text = f"{own.name} overfits: it follows detail that does not carry over."
        return Verdict("problem", "Overfitting", f"{text} {errors}, where {rival}.")
    text = f"{own.name} underfits: it misses a pattern in the data. {errors}, where {rival}."
    return Verdict("problem", "Underfitting", text)


def note_sentences(contest: Contest) -> list[str]:
    scored, nearest, target = contest.scored, contest.nearest, contest.units.target
    said = [f"Set aside: {name}, as {why}." for name, why in contest.set_aside.items()]
    if count := scored.unscored.rows:
        lonely = listed(scored.lonely, 5, "or")
        cause = f"lack {lonely}" if lonely else "hold no such combination of values"
        said.append(
            f"{counted(count, 'test row')} ({named_rows(scored.unscored.first_rows, 8, count)}) "
            f"{'is' if count == 1 else 'are'} scored for no model: the training rows {cause}, so "
            "a formula gives no prediction."
        )
    responses = {one.linear.design.formula.response for one in contest.candidates if one.linear}
    if others := sorted(response.label for response in responses - {target}):
        said.append(
            f"Predictions of {listed(others)} are transformed back to {target.label} before they "
            "are scored, as predict gives them."
        )
    if target.kind != "column":
        said.append(f"{quoted(target.label)} cannot be undone, so errors are on that scale.")
    if nearest is not None and nearest.tuned:
        low, high = min(nearest.tuned), max(nearest.tuned)
        span = f"k = {low}" if low == high else f"k from {low} to {high}"
        said.append(f"Leave-one-out inside the training rows chose {span}.")
    if nearest is not None and nearest.scaled_once:
        said.append(
            "k-NN left each row out of one search, with predictors standardised by all rows."
        )
    refitted = {one.name if one.kind else "k-NN": 0 for one in contest.candidates if not one.linear}
    if refitted and contest.rows.is_sampled:
        said.append(
            f"{listed([*refitted])} used a random sample of {len(contest.rows.held):,} rows, in "
            "the same folds, and would do somewhat better on all. Those errors are scaled by how "
            "the best formula's error on all rows compares with that on the sample."
        )
    return said
