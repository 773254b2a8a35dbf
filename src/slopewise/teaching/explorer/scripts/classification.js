// How well some chances of classes agree with the classes that came about.

/** A tie goes to the first class. */
function likeliest(chances) {
  const top = Math.max(...chances);
  return chances.findIndex((chance) => chance >= top - 1e-10);
}

const sharesOf = (codes, classes) => sequence(classes, (j) => codes.filter((code) => code === j).length / codes.length);
const accuracyOf = (codes, chances) => codes.filter((code, i) => likeliest(chances[i]) === code).length / codes.length;
const logLossOf = (codes, chances) => -mean(codes.map((code, i) => Math.log(chances[i][code])));

/** For class j: the share of its rows that are found, and of the others that are not taken for it. */
function ratesOf(codes, chances, j) {
  const right = (isOwn) => {
    const rows = chances.filter((_, i) => (codes[i] === j) === isOwn);
    return rows.filter((own) => (likeliest(own) === j) === isOwn).length / rows.length;
  };
  return { sensitivity: right(true), specificity: right(false) };
}
