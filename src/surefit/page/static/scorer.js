// Runs the graph that the SQL and ONNX exports are made from too. NaN is an undefined number.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const CALLS = { abs: Math.abs, negative: (x) => -x, exp: Math.exp, log: Math.log, sqrt: Math.sqrt, sin: Math.sin, floor: Math.floor };
const BINARY = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b, OR: (a, b) => a || b, AND: (a, b) => a && b,
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b,
};

/** Each takes its operands' values, its setting and the row. */
const OPERATIONS = {
  constant: (_, text) => Number(text),
  read_number: (_, column, row) => row[column],
  add: sum,
  binary: ([a, b], sign) => BINARY[sign](a, b),
  multiply: ([a, b]) => a * b,
  weighted: (values, weights) => values.reduce((total, value, at) => total + weights[at] * value, 0),
  call: ([value], name) => CALLS[name](value),
  largest: (values) => Math.max(...values),
  is_undefined: ([value]) => Number.isNaN(value),
  choose: (values) => values[values.findIndex((holds, at) => at % 2 === 0 && at < values.length - 1 && holds) + 1 || values.length - 1],
  lookup: ([key, otherwise], table) => table.find(([known]) => known === key)?.[1] ?? otherwise,
  pick: ([place], values) => values[place],
};

/** A row has NaN for a missing number, and a level's place for a category. */
function score(model, row) {
  const values = [];
  for (const [operation, operands, setting] of model.steps) {
    values.push(OPERATIONS[operation](operands.map((at) => values[at]), setting, row));
  }
  const at = (places) => places.map((place) => values[place]);
  const flags = model.flags.filter(([, , holds]) => values[holds]);
  return { prediction: values[model.prediction], means: at(model.means), eta: at(model.eta), shares: model.shares.map(at), flags };
}
