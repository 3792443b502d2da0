// The what-if form: a row, its prediction, and each term's share in it.

const DAY = 86400000, MAIN_FIELDS = 10, SHOWN_SHARES = 8;

function inputFor(field) {
  if (field.kind === "category") {
    const options = field.levels.map((level) => element("option", {}, level));
    return Object.assign(element("select", {}, ...options), { selectedIndex: field.value });
  }
  if (field.kind === "date") return element("input", { type: "date", valueAsNumber: field.value * DAY });
  return element("input", { type: "number", step: "any", value: field.value });
}

function valueOf(field, input) {
  if (field.kind === "category") return input.selectedIndex;
  return field.kind === "date" ? input.valueAsNumber / DAY : input.valueAsNumber;
}

function shareRow(name, value, largest) {
  const bar = element("span", { className: value < 0 ? "down" : "up" });
  bar.style.width = `${largest ? (50 * Math.abs(value)) / largest : 0}%`;
  // Shares are rounded at the third digit of the largest, so that they read as one column.
  const unit = 10 ** (Math.floor(Math.log10(largest || 1)) - 2), rounded = Math.round(value / unit) * unit;
  const text = largest === undefined ? figure(value) : (rounded > 0 ? "+" : "") + figure(rounded, 3);
  const amount = element("td", {}, text);
  amount.dataset.value = value;
  const cells = [element("th", { scope: "row" }, name), element("td", { className: "bar" }, bar), amount];
  return element("tr", { className: largest === undefined ? "total" : "" }, ...cells);
}

function startWhatIf({ model, fields, terms, averages, intercepts }, target) {
  const inputs = fields.map(inputFor);
  const order = fields.map((_, at) => at).sort((a, b) => fields[b].strength - fields[a].strength);
  order.forEach((at, rank) => {
    const label = element("label", {}, element("span", {}, fields[at].name), inputs[at]);
    byId(rank < MAIN_FIELDS ? "main-fields" : "more-fields").append(label);
  });
  byId("more").hidden = fields.length <= MAIN_FIELDS;
  byId("more").firstElementChild.textContent = `${fields.length - MAIN_FIELDS} more`;

  function showShares(scored, output) {
    const shares = scored.shares[output]
      .map((share, at) => [terms[at], share - averages[at][output]])
      .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const rest = shares.length > SHOWN_SHARES + 1 ? shares.splice(SHOWN_SHARES) : [];
    if (rest.length) shares.push([`${rest.length} other terms`, sum(rest.map(([, share]) => share))]);
    const largest = Math.max(...shares.map(([, share]) => Math.abs(share)));
    byId("shares").replaceChildren(
      shareRow("Average row", intercepts[output] + sum(averages.map((average) => average[output]))),
      ...shares.map(([name, share]) => shareRow(name, share, largest)),
      shareRow("This row", scored.eta[output]),
    );
  }

  function showClass({ prediction: chosen, means: probabilities }) {
    byId("prediction").textContent = target.classes[chosen];
    const likeliest = probabilities.map((_, at) => at).sort((a, b) => probabilities[b] - probabilities[a]);
    const listed = likeliest.slice(0, 5).map((at) => `${percent(probabilities[at])} for ${target.classes[at]}`);
    byId("probabilities").textContent = listed.join(", ");
    byId("probabilities").dataset.value = JSON.stringify(probabilities);
  }

  function update() {
    const row = fields.map((field, at) => valueOf(field, inputs[at]));
    const scored = score(model, row);
    const outside = fields.filter(({ low, high }, at) => low != null && (row[at] < low || row[at] > high));
    const names = outside.map((field) => field.name).join(", ");
    byId("cautions").textContent = names && `Outside the range seen in training: ${names}.`;
    if (!scored.eta.every(Number.isFinite)) {
      show("prediction", NaN);
      byId("cautions").textContent = "The model’s terms are not defined for these values.";
      for (const id of ["probabilities", "shares", "shares-unit"]) byId(id).replaceChildren();
      return;
    }
    if (target.classes.length) showClass(scored);
    else show("prediction", scored.prediction, (value) => figure(value, 5));
    const output = target.scales.length > 1 ? scored.prediction : 0;
    byId("shares-unit").textContent = `Each term’s share in ${target.scales[output]}`;
    showShares(scored, output);
  }

  byId("prediction-label").textContent = `Predicted ${target.column}`;
  byId("what-if").addEventListener("input", update);
  update();
}

if (moving.whatIf) startWhatIf(moving.whatIf, moving.target);
