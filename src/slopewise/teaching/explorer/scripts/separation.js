// Whether straight boundaries separate the classes, so that no finite estimates are best.

const NO_GAP = 1e-7; // in standard deviations of the predictors

/** How far `target` lies from every sum of `edges` with no negative weight: Lawson and Hanson's method. */
function gapToCone(target, edges) {
  let [used, weights, rest] = [[], [], target];
  const gap = () => Math.hypot(...rest);
  for (let round = 0; round < 20 * target.length && gap() > NO_GAP; round++) {
    const pulls = edges.map((edge) => dot(edge, rest));
    const strongest = Math.max(...pulls);
    if (strongest <= 1e-10 * gap()) break;
    used.push(edges[pulls.indexOf(strongest)]);
    weights.push(0);
    for (;;) {
      const fit = leastSquares(used, target);
      // Go towards that fit only until a weight reaches zero, and drop its edge.
      const room = fit.slopes.map((to, j) => (to > 0 ? Infinity : weights[j] / (weights[j] - to) || 0));
      const share = Math.min(...room);
      if (share === Infinity) {
        [weights, rest] = [fit.slopes, fit.rest];
        break;
      }
      const spent = room.indexOf(share);
      weights = minus(weights, minus(weights, fit.slopes), share).toSpliced(spent, 1);
      used = used.toSpliced(spent, 1);
    }
  }
  return gap();
}

/**
 * Each row has, against each other class, a direction of the coefficients that favours its own.
 * The likelihood has a maximum just when positive weights can make all of those cancel. Watching
 * the estimates grow would instead mistake a narrow overlap for a gap.
 */
function areSeparated(rows, codes, classes) {
  const edges = rows.flatMap((row, i) =>
    sequence(classes)
      .filter((other) => other !== codes[i])
      .map((other) => {
        const signs = sequence(classes - 1, (j) => (j + 1 === codes[i]) - (j + 1 === other));
        return sequence(signs.length * row.length, (a) => signs[Math.floor(a / row.length)] * row[a % row.length]);
      }),
  );
  return gapToCone(edges.reduce((total, edge) => minus(total, edge), edges[0].map(() => 0)), edges) > NO_GAP;
}
