"use strict";
// From a row to a prediction, by the steps of the model file's manual.

const FUNCTIONS = { log: Math.log, log1p: Math.log1p, sqrt: Math.sqrt, exp: Math.exp };
const INVERSES = { log: Math.exp, log1p: Math.expm1, sqrt: (root) => Math.max(root, 0) ** 2, exp: Math.log };

const sum = (values) => values.reduce((total, value) => total + value, 0);
const undo = (functions, score) => functions.reduceRight((value, name) => INVERSES[name](value), score);

/** Each effect's term and its value. A row has NaN for a missing number, and a level's place for a category. */
function termsOf(model, row) {
  let first = 1;
  return model.effects.map(([numbers, categories]) => {
    let value = 1, place = 0, size = 1;
    for (const [column, power, centre, functions, indicator] of numbers) {
      const missing = Number.isNaN(row[column]);
      let factor = indicator ? Number(missing) : missing ? model.means[column] : row[column];
      for (const name of functions) factor = FUNCTIONS[name](factor);
      value *= (factor - centre) ** power;
    }
    for (const [column, levels, values] of categories) {
      // A number that is a category too comes as its value. The last place is that of an unseen level.
      const own = values ? values.indexOf(Number.isNaN(row[column]) ? null : row[column]) : row[column];
      place = place * levels + (own < 0 ? levels - 1 : own);
      size *= levels;
    }
    const term = first + place;
    first += size;
    return [term, value - (model.shift[term - 1] ?? 0)];
  });
}

function scoresOf(model, row) {
  const terms = termsOf(model, row);
  return model.coefficients.map((own) => terms.reduce((total, [term, value]) => total + own[term] * value, own[0]));
}

function probabilitiesOf(model, scores) {
  if (model.kind === "binary") return [1 / (1 + Math.exp(scores[0])), 1 / (1 + Math.exp(-scores[0]))];
  const logSigmoid = (score) => Math.min(score, 0) - Math.log1p(Math.exp(-Math.abs(score)));
  const logs = model.kind === "ovr" ? scores.map(logSigmoid) : scores;
  const most = Math.max(...logs);
  const weights = logs.map((log) => Math.exp(log - most));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function decide(model, scores) {
  if (model.kind !== "binary") return scores.indexOf(Math.max(...scores));
  return Number(probabilitiesOf(model, scores)[1] >= model.threshold);
}
