// Numbers, equations and axis ticks as people read them.

const DAY = 86400000; // milliseconds; dates count in days since 1970-01-01

/** Round to significant digits, with an exponent only for the very large or small. */
function figure(value, digits = 5) {
  if (!Number.isFinite(value)) return "undefined";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const plain = size === 0 || (size >= 1e-4 && size < 10 ** Math.max(7, digits + 3));
  const text = plain ? String(size >= 10 ** digits ? Math.round(value) : rounded)
    : rounded.toExponential().replace("+", "");
  return text.replaceAll("-", "−");
}

/** Enough digits that `value` is told from its neighbours, which lie about `spread` away. */
function digitsWithin(value, spread) {
  return clamp(4 + Math.floor(Math.log10(Math.abs(value) / spread)), 5, 15);
}

/** "+ 3" or "− 3", to follow another term. */
function signed(value, digits) {
  return `${value < 0 ? "−" : "+"} ${figure(Math.abs(value), digits)}`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** One value of a column, as a date where the column holds dates. */
function cell(value, column) {
  if (!column.date) return figure(value, 15);
  const moment = new Date(Math.round(value * DAY)).toISOString();
  return moment.replace("T", " ").replace(/( 00:00)?:00\.000Z$|\.000Z$|Z$/, "");
}

/** The same, with only the digits that tell it from the column's other values. */
function roundedCell(value, column) {
  return column.date ? cell(value, column) : figure(value, digitsWithin(value, spread(column.values)) + 1);
}

/** The smallest of 1, 2 and 5 times a power of ten that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
}

/** `value`, without the digits that matter less than a hundredth of `spread`. */
function roundWithin(value, spread) {
  const step = 10 ** Math.floor(Math.log10(spread / 100));
  return Number((Math.round(value / step) * step).toPrecision(15));
}

function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return sequence(Math.floor(high / step) - first + 1, (i) => (first + i) * step);
}

/** At most about `count` round places along an axis, each with its label. */
function ticks({ range, date, whole }, count) {
  const least = (range[1] - range[0]) / count;
  if (date && Math.max(...range.map(Math.abs)) < 1e7) return dateTicks(range, least);
  const step = roundStep(whole ? Math.max(1, least) : least);
  const places = multiples(range, step);
  const tidy = places.map((at) => Number(at.toPrecision(15)));
  // All of an axis is written one way, with exponents only where they save much room.
  const plain = tidy.map((at) => at.toLocaleString("en", { useGrouping: false, maximumSignificantDigits: 15 }));
  const short = tidy.map((at) => (at ? at.toExponential().replace("+", "") : "0"));
  const width = (labels) => Math.max(0, ...labels.map((label) => label.length));
  const labels = width(plain) > Math.max(7, width(short) + 2) ? short : plain;
  return places.map((at, i) => ({ at, label: labels[i].replaceAll("-", "−") }));
}

function dateTicks(range, least) {
  const tick = (at, length) => ({ at, label: cell(at, { date: true }).slice(0, length) });
  if (least > 20) {
    const months = [1, 2, 3, 6].find((m) => m * 30.5 >= least) ?? 12 * Math.ceil(roundStep(least / 365));
    const since1970 = range.map((day) => day / 30.436875);
    return multiples(since1970, months)
      .map((month) => tick(Date.UTC(1970, month) / DAY, months < 12 ? 7 : 4))
      .filter(({ at }) => at >= range[0] && at <= range[1]);
  }
  const seconds = [1, 5, 15, 60, 300, 900, 3600, 10800, 21600, 43200, 86400];
  const step = seconds.map((s) => s / 86400).find((s) => s >= least) ?? roundStep(least);
  return multiples(range, step).map((at) => tick(at));
}
