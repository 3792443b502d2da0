// The degree and penalty sliders, which draw fits made beforehand under a picture of the rows.

const GRID = 110, CURVE_STEPS = 400;
const CIVIDIS = [[0, 34, 78], [67, 78, 108], [125, 124, 120], [188, 174, 108], [254, 232, 56]];

const between = ([low, high], share) => low + share * (high - low);
const shareOf = ([low, high], value) => (value - low) / (high - low);
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function shade(share) {
  const place = Math.min(Math.max(share || 0, 0), 0.999) * (CIVIDIS.length - 1), at = Math.floor(place);
  return CIVIDIS[at].map((low, channel) => between([low, CIVIDIS[at + 1][channel]], place - at));
}

function drawCurves(pen, model, { limits, threshold, others }) {
  const { width, height } = pen.canvas;
  const answers = Array.from({ length: CURVE_STEPS + 1 }, (_, step) => {
    const { prediction, means } = score(model, [between(limits[0], step / CURVE_STEPS), ...others]);
    return means.length > 1 ? means : [prediction];
  });
  for (let output = threshold === null ? 0 : 1; output < answers[0].length; output++) {
    Object.assign(pen, { strokeStyle: themed(`series-${output}`), lineWidth: 6, lineJoin: "round" });
    pen.beginPath();
    answers.forEach((own, step) => {
      const up = Math.min(Math.max(shareOf(limits[1], own[output]), -9), 9);
      pen.lineTo((step / CURVE_STEPS) * width, (1 - up) * height);
    });
    pen.stroke();
  }
}

/** Marching squares: where the values on the grid cross 0. */
function drawContour(pen, values) {
  const [across, down] = [pen.canvas.width / (GRID - 1), pen.canvas.height / (GRID - 1)];
  Object.assign(pen, { strokeStyle: themed("ink"), lineWidth: 4, lineCap: "round" });
  pen.beginPath();
  for (let y = 0; y < GRID - 1; y++) {
    for (let x = 0; x < GRID - 1; x++) {
      const corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];
      let crossings = 0;
      corners.forEach(([x0, y0], at) => {
        const [x1, y1] = corners[(at + 1) % 4], from = values[y0 * GRID + x0], to = values[y1 * GRID + x1];
        if (from > 0 === to > 0) return;
        const share = from / (from - to);
        pen[crossings++ % 2 ? "lineTo" : "moveTo"](between([x0, x1], share) * across, between([y0, y1], share) * down);
      });
    }
  }
  pen.stroke();
}

function drawPlane(pen, model, { limits, range, threshold, others }) {
  const image = new ImageData(GRID, GRID), shades = model.means.map((_, at) => channels(themed(`series-${at}`)));
  const grid = Array.from({ length: GRID * GRID }, (_, at) => {
    const shares = [(at % GRID) / (GRID - 1), 1 - Math.floor(at / GRID) / (GRID - 1)];
    const { means } = score(model, [...shares.map((share, axis) => between(limits[axis], share)), ...others]);
    return threshold === null ? means : [threshold, means[1]];
  });
  grid.forEach((scores, at) => {
    const leader = scores.indexOf(Math.max(...scores));
    if (scores.length === 1) image.data.set([...shade(shareOf(range, scores[0])), 190], 4 * at);
    else if (leader >= 0) image.data.set([...shades[leader], 30], 4 * at);
  });
  const small = element("canvas", { width: GRID, height: GRID });
  small.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(small, 0.5, 0.5, GRID - 1, GRID - 1, 0, 0, pen.canvas.width, pen.canvas.height);
  for (let own = 0; grid[0].length > 1 && own < grid[0].length; own++) {
    drawContour(pen, grid.map((scores) => scores[own] - Math.max(...scores.filter((_, at) => at !== own))));
  }
}

function startPlayground(playground) {
  const { degrees, penalties, fits } = playground;
  const pen = byId("stage").getContext("2d");
  const first = fits[playground.start[0]][playground.start[1]];
  const outside = (fit) => fit?.losses[1] ?? Infinity;
  const best = fits.flat().reduce((a, b) => (outside(b) < outside(a) ? b : a));

  /** The page has one verdict, which is on its own model. Any other fit is only compared. */
  function remark(fit) {
    if (!fit) return "These rows cannot give this fit.";
    const verdict = document.querySelector(".verdict");
    if (fit === first && playground.isOwn) return `This is the model of this page.${verdict ? ` ${verdict.textContent}.` : ""}`;
    if (!first) return "";
    if (fit === first) return "This first fit is not the model of this page, whose losses are above.";
    const compared = (side) => {
      const change = fit.losses[side] / first.losses[side] - 1;
      if (!(Math.abs(change) >= 0.005)) return "about the same";
      return change > 1 ? `${figure(change + 1, 2)} times as high` : `${Math.round(100 * Math.abs(change))}% ${change < 0 ? "lower" : "higher"}`;
    };
    const against = playground.isOwn ? "the model of this page" : "the first fit";
    const gap = fit.losses[0] < first.losses[0] && outside(fit) > 1.05 * outside(first) ? " What it gains in training is noise." : "";
    return `Against ${against}, the loss is ${compared(0)} in training and ${compared(1)} out of sample.${gap}`;
  }

  function update() {
    const [degree, penalty] = ["degree", "penalty"].map((id) => byId(id).valueAsNumber);
    const fit = fits[degree][penalty];
    for (const [id, value] of [["degree", degrees[degree]], ["penalty", penalties[penalty]]]) {
      show(`${id}-value`, value);
      byId(id).setAttribute("aria-valuetext", figure(value));
    }
    show("training-loss", fit?.losses[0]);
    show("outside-loss", fit?.losses[1]);
    byId("playground-verdict").textContent = remark(fit);
    pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
    if (fit) (playground.columns === 1 ? drawCurves : drawPlane)(pen, fit.model, playground);
  }

  byId("playground").addEventListener("input", update);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", update);
  byId("playground-best").addEventListener("click", () => {
    const degree = fits.findIndex((row) => row.includes(best));
    byId("degree").value = degree;
    byId("penalty").value = fits[degree].indexOf(best);
    update();
  });
  update();
}

if (moving.playground) startPlayground(moving.playground);
