// The threshold slider, over counts made beforehand at each of its steps.

function startThreshold({ steps, start, hits, alarms }) {
  const slider = byId("threshold-step");
  const [positives, negatives] = [hits[0], alarms[0]];
  const price = (id) => Math.max(byId(id).valueAsNumber || 0, 0);
  const costAt = (at) => price("cost-alarm") * alarms[at] + price("cost-miss") * (positives - hits[at]);

  function update(at = slider.valueAsNumber) {
    slider.value = at;
    slider.setAttribute("aria-valuetext", figure(steps[at]));
    show("threshold-value", steps[at]);
    show("hits", hits[at]);
    show("alarms", alarms[at]);
    show("misses", positives - hits[at]);
    show("rejections", negatives - alarms[at]);
    show("precision", hits[at] / (hits[at] + alarms[at]), percent);
    show("recall", hits[at] / positives, percent);
    show("accuracy", (hits[at] + negatives - alarms[at]) / (positives + negatives), percent);
    show("cost", costAt(at));
  }

  byId("threshold").addEventListener("input", () => update());
  byId("threshold-reset").addEventListener("click", () => update(start));
  byId("threshold-cheapest").addEventListener("click", () => {
    const costs = steps.map((_, at) => costAt(at));
    update(costs.indexOf(Math.min(...costs)));
  });
  update();
}

if (moving.threshold) startThreshold(moving.threshold);
