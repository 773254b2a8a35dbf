// Logistic regression of two or more classes, with an equation for each but the first.

const MOST_SCORING_STEPS = 300;

/** By Gauss and Jordan's elimination. A singular matrix gives figures that are not finite. */
function invert(matrix) {
  const size = matrix.length;
  let rows = matrix.map((row, i) => [...row, ...sequence(size, (j) => Number(i === j))]);
  let logDeterminant = 0;
  for (let j = 0; j < size; j++) {
    for (let i = j + 1; i < size; i++) {
      if (Math.abs(rows[i][j]) > Math.abs(rows[j][j])) [rows[i], rows[j]] = [rows[j], rows[i]];
    }
    logDeterminant += Math.log(Math.abs(rows[j][j]));
    const pivot = rows[j].map((value) => value / rows[j][j]);
    rows = rows.map((row, i) => (i === j ? pivot : minus(row, pivot, row[j])));
  }
  return { inverse: rows.map((row) => row.slice(size)), logDeterminant };
}

const times = (matrix, vector) => matrix.map((row) => dot(row, vector));

/** Every class's chance, from the log odds of each against the first. */
function chancesOf(logOdds) {
  const top = Math.max(0, ...logOdds);
  const odds = [0, ...logOdds].map((value) => Math.exp(value - top));
  const total = sum(odds);
  return odds.map((value) => value / total);
}

/** The log odds of a row. The coefficients are one list, an equation after another. */
function logOddsOf(coefficients, row) {
  const logOdds = new Array(coefficients.length / row.length).fill(0);
  coefficients.forEach((value, a) => (logOdds[Math.floor(a / row.length)] += value * row[a % row.length]));
  return logOdds;
}

/** What came about less its chance, for each equation. */
const missesOf = (chances, code) => chances.slice(1).map((chance, j) => (code === j + 1) - chance);

// The next two run for every row at every step of a drag, so they are plain loops.

function informationOf(rows, chances) {
  const [width, equations] = [rows[0].length, chances[0].length - 1];
  const total = sequence(width * equations, () => new Array(width * equations).fill(0));
  rows.forEach((row, i) => {
    for (let j = 0; j < equations; j++) {
      for (let k = 0; k < equations; k++) {
        const weight = chances[i][j + 1] * ((j === k) - chances[i][k + 1]);
        for (let a = 0; a < width; a++) {
          for (let b = 0; b < width; b++) total[j * width + a][k * width + b] += weight * row[a] * row[b];
        }
      }
    }
  });
  return total;
}

/** The covariance of a row's log odds, from that of the coefficients. */
function covarianceAt(row, covariance) {
  const [width, equations] = [row.length, covariance.length / row.length];
  const own = [];
  for (let j = 0; j < equations; j++) {
    own.push(new Array(equations).fill(0));
    for (let k = 0; k < equations; k++) {
      for (let a = 0; a < width; a++) {
        for (let b = 0; b < width; b++) own[j][k] += row[a] * row[b] * covariance[j * width + a][k * width + b];
      }
    }
  }
  return own;
}

/** What Firth's penalty, half the log determinant of the information, adds to a row's misses. */
function firthPull(chances, covariance) {
  const others = chances.slice(1);
  const shared = times(covariance, others);
  const pulls = others.map((_, j) => covariance[j][j] / 2 - shared[j]);
  const average = dot(others, pulls);
  return others.map((chance, j) => chance * (pulls[j] - average));
}

/** Climb the likelihood by scoring, and halve any step that overshoots. */
function maximise(rows, codes, classes, firth) {
  function at(coefficients) {
    const chances = rows.map((row) => chancesOf(logOddsOf(coefficients, row)));
    const { inverse: covariance, logDeterminant } = invert(informationOf(rows, chances));
    const score = coefficients.map(() => 0);
    rows.forEach((row, i) => {
      let misses = missesOf(chances[i], codes[i]);
      if (firth) misses = minus(misses, firthPull(chances[i], covarianceAt(row, covariance)), -1);
      misses.forEach((miss, j) => row.forEach((value, a) => (score[j * row.length + a] += miss * value)));
    });
    const height = sum(chances.map((own, i) => Math.log(own[codes[i]]))) + (firth ? logDeterminant / 2 : 0);
    return { coefficients, chances, covariance, score, height, step: times(covariance, score) };
  }

  let now = at(new Array((classes - 1) * rows[0].length).fill(0));
  for (let steps = 0; steps < MOST_SCORING_STEPS; steps++) {
    const rise = dot(now.score, now.step); // the squared length of the step, in standard errors
    if (rise < 1e-18) return { ...now, converged: true };
    // Near the top the heights differ only by rounding, while the slope still shows an overshoot.
    const isGood = (next) => Number.isFinite(dot(next.score, next.step))
      && next.height >= now.height - 1e-9 && dot(next.score, now.step) >= -rise / 2;
    let [share, next] = [1, null];
    do next = at(minus(now.coefficients, now.step, -share));
    while (!isGood(next) && (share /= 2) > 1e-9);
    if (!isGood(next)) break;
    now = next;
  }
  return { ...now, converged: false };
}

/** A row's chances had it been left out, by one Newton step from the fit, as `slopewise fit` finds them. */
function chancesWithout(row, code, chances, { coefficients, covariance }) {
  const own = covarianceAt(row, covariance);
  const others = chances.slice(1);
  const leverage = own.map((line) => others.map((chance, k) => chance * (line[k] - dot(line, others))));
  // One step cannot tell what is left where a row alone settles its fit, so some slack is kept.
  const slack = others.length === 1 ? [[Math.max(1 - leverage[0][0], 0.01)]]
    : leverage.map((line, j) => line.map((value, k) => (j === k) - (1 - 1e-6) * value));
  const move = times(invert(slack).inverse, times(own, missesOf(chances, code)));
  return chancesOf(minus(logOddsOf(coefficients, row), move));
}

/** Uncorrelated predictors of unit spread, which keep the information well conditioned. */
function whitening(columns) {
  const origins = columns.map(({ values }) => mean(values));
  const multiples = [columns.map((_, j) => (j ? 0 : 1 / spread(columns[0].values)))];
  const twins = columns.length > 1 && areTwins(...columns);
  if (columns.length > 1 && !twins) {
    const { slopes, residuals } = regress([columns[0].values], columns[1].values);
    multiples.push([-slopes[0], 1].map((value) => value / spread(residuals)));
  }
  return {
    twins,
    rowAt: (point) => [1, ...times(multiples, minus(point, origins))],
    /** An equation in the predictors' own units. A twin has no slope of its own. */
    restore([level, ...tilts]) {
      const slopes = columns.map((_, j) => dot(tilts, multiples.map((each) => each[j])));
      return { intercept: level - dot(slopes, origins), slopes: twins ? [slopes[0], NaN] : slopes };
    },
  };
}

/** Whether a value lies so far out that the others' differences are lost in the fit's rounding. */
function hasWildValue({ values }) {
  const middle = (some) => some.toSorted((a, b) => a - b)[Math.floor((some.length - 1) / 2)];
  const centre = middle(values);
  const gaps = values.map((value) => Math.abs(value - centre)).filter(Boolean);
  return Math.max(...gaps) > 1e8 * middle(gaps);
}

/** By maximum likelihood or, if the classes are separated or `firth` asks for it, by Firth's method. */
function logistic(columns, codes, classes, firth) {
  const { twins, rowAt, restore } = whitening(columns);
  const rows = pointsOf(columns).map(rowAt);
  const wild = columns.find(hasWildValue);
  const separated = !wild && areSeparated(rows, codes, classes);
  const fit = maximise(rows, codes, classes, firth || separated);
  const width = rows[0].length;
  return {
    twins,
    wild,
    separated,
    firth: firth || separated,
    converged: fit.converged && !wild,
    equations: sequence(classes - 1, (j) => restore(fit.coefficients.slice(j * width, (j + 1) * width))),
    predict: (point) => chancesOf(logOddsOf(fit.coefficients, rowAt(point))),
    fitted: fit.chances,
    leftOut: rows.map((row, i) => chancesWithout(row, codes[i], fit.chances[i], fit)),
  };
}
