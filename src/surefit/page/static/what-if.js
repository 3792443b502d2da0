// The what-if form: a row, its prediction, and each term's share in it.

const DAY = 86400000, MAIN_FIELDS = 10, SHOWN_SHARES = 8;

function inputFor(field) {
  if (field.kind === "category") {
    const options = field.choices.map(([, level]) => element("option", {}, level));
    return Object.assign(element("select", { autocomplete: "off" }, ...options), { selectedIndex: field.value });
  }
  // A number's field is plain text, since a browser's own drops a slip of the keys without a word.
  if (field.kind === "number") return element("input", { value: field.value, autocomplete: "off", spellcheck: false });
  return element("input", { type: field.kind === "date" ? "date" : "datetime-local", valueAsNumber: Math.round(field.value * DAY) });
}

/** NaN for a blank, which is missing, and undefined for what cannot be read. */
function valueOf(field, input) {
  if (field.kind === "category") return field.choices[input.selectedIndex][0];
  if (field.kind !== "number") return input.validity.badInput ? undefined : input.valueAsNumber / DAY;
  const text = input.value.trim(), time = field.clock && /^(\d+):([0-5]\d)(?::([0-5]\d))?$/.exec(text);
  if (!time) return !text ? NaN : Number.isFinite(typedNumber(text)) ? typedNumber(text) : undefined;
  const seconds = 3600 * time[1] + 60 * time[2] + Number(time[3] ?? 0);
  return seconds / (field.clock.minutesFirst && !time[3] ? 60 : 1) / field.clock.unit;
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

function startWhatIf({ model, fields, order, flags, terms, baselines, intercepts }, target) {
  const inputs = fields.map(inputFor);
  order.forEach((at, rank) => {
    const label = element("label", {}, element("span", {}, fields[at].name), inputs[at]);
    byId(rank < MAIN_FIELDS ? "main-fields" : "more-fields").append(label);
  });
  byId("more").hidden = fields.length <= MAIN_FIELDS;
  byId("more").firstElementChild.textContent = `${fields.length - MAIN_FIELDS} more`;

  function showShares(scored, output) {
    const shares = scored.shares[output]
      .map((share, at) => [terms[at], share - baselines[at][output]])
      .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const rest = shares.length > SHOWN_SHARES + 1 ? shares.splice(SHOWN_SHARES) : [];
    if (rest.length) shares.push([`${rest.length} other terms`, sum(rest.map(([, share]) => share))]);
    const largest = Math.max(...shares.map(([, share]) => Math.abs(share)));
    byId("shares").replaceChildren(
      shareRow("Baseline", intercepts[output] + sum(baselines.map((each) => each[output]))),
      ...shares.map(([name, share]) => shareRow(name, share, largest)),
      shareRow("This row", scored.eta[output]),
    );
  }

  function showClass({ prediction, means: probabilities }) {
    const { threshold } = decision, chosen = threshold === null ? prediction : Number(probabilities[1] >= threshold);
    byId("prediction").textContent = target.classes[chosen];
    if (threshold !== null) {
      byId("decision").textContent = `The threshold is ${percent(threshold)}: from there on, the answer is ${target.classes[1]}.`;
    }
    const likeliest = probabilities.map((_, at) => at).sort((a, b) => probabilities[b] - probabilities[a]);
    const listed = likeliest.slice(0, 5).map((at) => `${percent(probabilities[at])} for ${target.classes[at]}`);
    byId("probabilities").textContent = listed.join(", ");
    byId("probabilities").dataset.value = JSON.stringify(probabilities);
  }

  function update() {
    const row = fields.map((field, at) => valueOf(field, inputs[at]));
    const slips = fields.filter((_, at) => row[at] === undefined), scored = !slips.length && score(model, row);
    inputs.forEach((input, at) => input.setAttribute("aria-invalid", row[at] === undefined));
    const cautions = scored
      ? scored.flags.map(([kind, name]) => `${kind}: ${name} ${flags[kind]}`)
      : slips.map(({ name, kind }) => `${name} is not ${kind === "number" ? "a number such as 1200.5" : "a whole date"}. Correct it, or clear it.`);
    byId("cautions").textContent = cautions.join(" ");
    if (!scored || !scored.eta.every(Number.isFinite)) {
      show("prediction", NaN);
      for (const id of ["probabilities", "decision", "shares", "shares-unit"]) byId(id).replaceChildren();
      return;
    }
    if (target.classes.length) showClass(scored);
    else show("prediction", scored.prediction, (value) => figure(value, 5));
    const output = target.scales.length > 1 ? scored.prediction : 0;
    byId("shares-unit").textContent = `Each term’s share in ${target.scales[output]}`;
    showShares(scored, output);
  }

  byId("prediction-label").textContent = `Predicted ${target.column}`;
  // A date that is half typed raises no input event.
  for (const kind of ["input", "keyup"]) byId("what-if").addEventListener(kind, update);
  decision.addEventListener("change", update);
  // After Back, a browser may put the fields back as they were, and raises no input event for that.
  addEventListener("pageshow", () => setTimeout(update));
  update();
}

if (moving.whatIf) startWhatIf(moving.whatIf, moving.target);
