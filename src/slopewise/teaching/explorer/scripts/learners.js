// Flexible fits of y on one x. Each prediction is a weighted sum of the training ys, so
// `squaredWeights(x)` times the variance of the noise is exactly the prediction's variance.

/** The mean of the k nearest rows. Rows tied at the k-th distance share the places left equally. */
function nearestNeighbours(xs, ys, k) {
  const rows = zip(xs, ys).sort((a, b) => a[0] - b[0]);
  const largest = Math.max(...xs.map(Math.abs));

  function weighted(x) {
    const gap = (i) => (rows[i] ? Math.abs(rows[i][0] - x) : Infinity);
    let right = rows.findIndex((row) => row[0] >= x);
    if (right < 0) right = rows.length;
    let left = right - 1;
    const near = [];
    const take = () => near.push(gap(left) < gap(right) ? left-- : right++);
    while (near.length < k) take();
    const reach = gap(near[k - 1]);
    const slack = 4 * Number.EPSILON * largest; // 0.3 is as far from 0.2 as from 0.4
    while (Math.min(gap(left), gap(right)) <= reach + slack) take();
    const inside = near.filter((i) => gap(i) < reach - slack).length;
    const share = (k - inside) / (near.length - inside);
    return near.map((i, place) => ({ y: rows[i][1], weight: (place < inside ? 1 : share) / k }));
  }

  return {
    predict: (x) => sum(weighted(x).map(({ y, weight }) => weight * y)),
    squaredWeights: (x) => sum(weighted(x).map(({ weight }) => weight ** 2)),
  };
}

/** Least squares on polynomials made orthogonal over `xs`, since plain powers lose digits. */
function polynomial(xs, ys, degree) {
  const ruler = { origin: mean(xs), unit: spread(xs) || 1 };
  const constant = 1 / Math.sqrt(xs.length);
  const basis = [xs.map(() => constant)];
  const steps = sequence(degree, (j) => {
    const step = project(basis[j].map((value, i) => value * measure(xs[i], ruler)), basis);
    basis.push(step.rest.map((value) => value / step.length));
    return step;
  });
  const { amounts } = project(ys, basis);

  function basisAt(x) {
    const values = [constant];
    steps.forEach((step, j) => {
      values.push((values[j] * measure(x, ruler) - dot(step.amounts, values)) / step.length);
    });
    return values;
  }

  return {
    predict: (x) => dot(basisAt(x), amounts),
    squaredWeights: (x) => dot(basisAt(x), basisAt(x)),
  };
}
