// Sums and ranges of lists, and seeded random numbers.

const sequence = (count, make = (i) => i) => Array.from({ length: count }, (_, i) => make(i));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => a.reduce((total, value, i) => total + value * b[i], 0);
const minus = (a, b, times = 1) => a.map((value, i) => value - times * b[i]);
const zip = (xs, ys) => xs.map((x, i) => [x, ys[i]]);
const pointsOf = (columns) => columns[0].values.map((_, i) => columns.map(({ values }) => values[i]));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const extent = (values) => [Math.min(...values), Math.max(...values)];
const between = ([low, high], share) => low + share * (high - low);
const evenly = (range, count) => sequence(count, (i) => between(range, i / (count - 1)));
const meanSquare = (values) => dot(values, values) / values.length;
const distinct = (values) => new Set(values).size;

// Both work from the first value, so that a large offset costs no digits.
function mean(values) {
  return values[0] + sum(values.map((value) => value - values[0])) / values.length;
}

function centred(values) {
  const shifted = values.map((value) => value - values[0]);
  const middle = mean(shifted);
  return shifted.map((value) => value - middle);
}

/** The standard deviation with divisor n. */
const spread = (values) => Math.sqrt(meanSquare(centred(values)));

/** The range of `values` with a margin at each end. */
function padded(values, margin = 0.08) {
  const [low, high] = extent(values);
  const extra = (high - low || Math.abs(high) || 1) * margin;
  return [low - extra, high + extra];
}

/** A stream of random numbers that depends on `seed` alone: a counter, well stirred. */
function randomStream(seed) {
  const stir = (bits) => {
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  let counter = stir(seed);
  const uniform = () => (stir((counter = (counter + 0x9e3779b9) | 0)) + 0.5) / 2 ** 32;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return { uniform, normal };
}
