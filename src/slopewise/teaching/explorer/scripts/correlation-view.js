// View 4, first part: a cloud whose correlation is whatever the slider says.

const CLOUD_ROWS = 120;

/** With mean 0 and SD 1 (divisor n − 1). */
function standardised(values) {
  const sd = spread(values) * Math.sqrt(values.length / (values.length - 1));
  return centred(values).map((value) => value / sd);
}

/** Standardised x and y whose sample correlation is exactly `r`. */
function cloudWith(r, seed) {
  const random = randomStream(seed);
  const x = standardised(sequence(CLOUD_ROWS, random.normal));
  const unrelated = standardised(regress([x], sequence(CLOUD_ROWS, random.normal)).residuals);
  return { x, y: x.map((value, i) => r * value + Math.sqrt(1 - r * r) * unrelated[i]) };
}

function drawCloud(chart, { x, y }, names) {
  const reach = Math.max(3.5, ...[...x, ...y].map((value) => 1.05 * Math.abs(value)));
  chart.frame(...names.map((name) => ({ name: `${name}, in SDs`, range: [-reach, reach] })));
  for (const end of chart.x) chart.polygon([[0, 0], [end, 0], [end, end], [0, end]], "quadrant");
  const radius = dotRadius(x.length);
  chart.dots(zip(x, y).filter(([a, b]) => a * b > 0), "best solid", radius);
  chart.dots(zip(x, y).filter(([a, b]) => a * b <= 0), "yours hollow", radius - 0.5);
  chart.curve((value) => correlation(x, y) * value, "neutral");
}

function correlationView() {
  const panel = new Panel("correlation");
  const [madeUp, real] = ["cloud", "table"].map((name) => panel.chart(name));
  let data;
  let seed = 1;

  const cloud = () => cloudWith(panel.controls.r.valueAsNumber, seed);
  const tidy = (value) => Number(value.toFixed(12));

  function verdict(r) {
    if (r === 0) return "The line is flat: it predicts the mean of y, whatever x is.";
    return `At an x one SD above its mean, the line is ${figure(Math.abs(r))} SD `
      + `${r > 0 ? "above" : "below"} the mean of y. `
      + `It accounts for ${figure(100 * r * r, 4)}% of the variance of y.`;
  }

  panel.on({ redraw: () => (seed += 1) });
  panel.watch("r");
  panel.offerRows(cloud);
  panel.drawWith(() => {
    const { x, y } = cloud();
    const own = { x: standardised(data.x.values), y: standardised(data.y.values) };
    drawCloud(madeUp, { x, y }, ["x", "y"]);
    drawCloud(real, own, [data.x.name, data.y.name]);
    const fit = regress([x], y);
    const r = tidy(correlation(x, y));
    panel.show({
      r,
      slope: tidy(fit.slopes[0]),
      "r-squared": tidy(fit.rSquared),
      sigma: [tidy(fit.sigma), 3],
      agreeing: `${x.filter((value, i) => value * y[i] > 0).length} of ${CLOUD_ROWS}`,
      "data-r": [tidy(correlation(own.x, own.y)), 3],
      verdict: verdict(r),
    });
  });

  return (pair) => {
    data = pair;
    panel.draw();
  };
}
