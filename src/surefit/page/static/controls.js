// What the controls share. A user's text only ever enters the page as a text node.

const byId = (id) => document.getElementById(id);
const moving = JSON.parse(byId("moving").textContent);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-6 || size >= 1e15)) return value.toExponential(digits - 1).replaceAll("-", "−");
  const precision = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  // A number of four digits may be a year.
  return (value + 0).toLocaleString("en-US", { ...precision, useGrouping: size >= 1e4 }).replace("-", "−");
}

const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "–");

/** NaN unless the whole text is one number. Commas may group its thousands, as the page's own figures have them. */
const NUMBER = /^[-+−]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const typedNumber = (text) => (NUMBER.test(text.trim()) ? Number(text.replace("−", "-").replaceAll(",", "")) : NaN);

/** The threshold that the reader has set, which the what-if form follows. */
const decision = Object.assign(new EventTarget(), { threshold: null });

/** Shows a rounded figure, and keeps the exact one beside it. */
function show(id, value, format = figure) {
  byId(id).textContent = format(value);
  byId(id).dataset.value = value;
}

document.body.classList.add("scripted");
