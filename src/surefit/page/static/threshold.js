// The threshold slider, over counts made beforehand. Each choice is a threshold with its hits and false alarms.

function startThreshold({ steps, start, frontier }) {
  const slider = byId("threshold-step"), fields = ["cost-alarm", "cost-miss"].map(byId);
  const [, positives, negatives] = steps[0];
  let chosen = steps[start];

  /** NaN for a cost that the command would refuse too. */
  const price = (field) => (typedNumber(field.value) > 0 && Number.isFinite(typedNumber(field.value)) ? typedNumber(field.value) : NaN);
  const costOf = ([, hits, alarms]) => price(fields[0]) * alarms + price(fields[1]) * (positives - hits);

  function update(choice = chosen) {
    const [threshold, hits, alarms] = (chosen = choice), unpriced = Number.isNaN(costOf(choice));
    slider.value = steps.findLastIndex(([step]) => step <= threshold);
    slider.setAttribute("aria-valuetext", figure(threshold));
    show("threshold-value", threshold);
    show("hits", hits);
    show("alarms", alarms);
    show("misses", positives - hits);
    show("rejections", negatives - alarms);
    show("precision", hits / (hits + alarms), percent);
    show("recall", hits / positives, percent);
    show("accuracy", (hits + negatives - alarms) / (positives + negatives), percent);
    show("cost", costOf(choice));
    for (const field of fields) field.setAttribute("aria-invalid", Number.isNaN(price(field)));
    byId("cost-fault").textContent = unpriced ? "Each cost must be a number above 0." : "";
    byId("threshold-cheapest").disabled = unpriced;
    decision.threshold = threshold;
    decision.dispatchEvent(new Event("change"));
  }

  slider.addEventListener("input", () => update(steps[slider.valueAsNumber]));
  for (const field of fields) field.addEventListener("input", () => update());
  byId("threshold-reset").addEventListener("click", () => update(steps[start]));
  byId("threshold-cheapest").addEventListener("click", () => {
    // Of several that tie, the command takes the middle one.
    const least = frontier.reduce((lowest, choice) => Math.min(lowest, costOf(choice)), Infinity);
    const cheapest = frontier.filter((choice) => costOf(choice) <= least * (1 + 1e-12));
    update(cheapest[cheapest.length >> 1]);
  });
  update();
}

if (moving.threshold) startThreshold(moving.threshold);
