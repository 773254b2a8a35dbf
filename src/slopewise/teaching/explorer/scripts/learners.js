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

/** The shares of the classes among the nearest rows, for any k up to `most`, on standardised columns. */
function votingNeighbours(columns, codes, classes, most) {
  const rulers = columns.map(({ values }) => ({ origin: values[0], unit: spread(values) }));
  const [us, vs = us.map(() => 0)] = columns.map(({ values }, j) => values.map((x) => measure(x, rulers[j])));
  // How far apart rounding can put two equal distances. Whole numbers were read exactly.
  const slack = 1e-13 + sum(columns.map(({ values, rounding = 0 }, j) => values.every(Number.isInteger) ? 0
    : (Math.max(4 * Number.EPSILON, 2 * rounding) * Math.max(...values.map(Math.abs))) / rulers[j].unit));
  const distances = new Float64Array(codes.length);

  /** The nearest rows in order, through to the end of any tie at place `count`. */
  function nearest(point, count, skipped) {
    const [u, v = 0] = point.map((x, j) => measure(x, rulers[j]));
    const near = [];
    let reach = Infinity;
    for (let row = 0; row < codes.length; row++) {
      const distance = Math.sqrt((us[row] - u) ** 2 + (vs[row] - v) ** 2);
      if (distance > reach || row === skipped) continue;
      distances[row] = distance;
      let place = near.length;
      for (; place > 0 && distances[near[place - 1]] > distance; place--) near[place] = near[place - 1];
      near[place] = row;
      if (near.length >= count) reach = distances[near[count - 1]] + slack;
      while (distances[near[near.length - 1]] > reach) near.pop();
    }
    return near.map((row) => ({ distance: distances[row], code: codes[row] }));
  }

  function vote(near, k) {
    const reach = near[k - 1].distance;
    let [inside, end] = [k - 1, k];
    while (inside > 0 && near[inside - 1].distance >= reach - slack) inside--;
    while (end < near.length && near[end].distance <= reach + slack) end++;
    const shares = new Array(classes).fill(0);
    for (let i = 0; i < end; i++) shares[near[i].code] += (i < inside ? 1 : (k - inside) / (end - inside)) / k;
    return shares;
  }

  const points = pointsOf(columns);
  const amongAll = points.map((point) => nearest(point, most));
  const amongOthers = points.map((point, row) => nearest(point, most, row));
  return {
    predict: (point, k) => vote(nearest(point, k), k),
    fitted: (k) => amongAll.map((near) => vote(near, k)),
    leftOut: (k) => amongOthers.map((near) => vote(near, k)),
  };
}
