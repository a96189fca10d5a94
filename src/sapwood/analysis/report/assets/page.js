// Join the form to the picture, and put the answer into words.

const model = JSON.parse(byId("model").textContent);
const trees = model.trees.map((packed, place) => unpack(packed, model.words, model.factors[place], model.figures[place]));
const picture = new Picture(model), form = byId("case"), isForest = Boolean(byId("which"));
const MOST_SHARES = 4, MOST_IN_LEGEND = 30;

const line = (...children) => element("p", {}, ...children);
const swatch = code => element("i", { className: "swatch", style: `background:${model.colours[code]}` });
const wordOutputs = words => (words.length > 1 ? `[${words.join(", ")}]` : words[0]);

// Four digits, and more where the answers differ little beside their size.
function wordMean(mean, output, round = Math.round) {
  const means = picture.nodes.map(node => node.values[output]), spread = Math.max(...means) - Math.min(...means);
  const digits = Math.min(4 + (Math.max(0, Math.ceil(Math.log10(Math.abs(mean) / spread))) || 0), 15);
  const [mantissa, exponent] = mean.toExponential().split("e");
  return String(exponent ? Number(`${round(Number(`${mantissa}e${digits - 1}`))}e${exponent - digits + 1}`) : mean);
}

function describeAnswer({ means, lows, highs, ends, isExact, isSettled }) {
  const words = means.map((own, output) => model.classes?.[output][decide(own, model)] ?? wordMean(own[0], output));
  const subject = isForest ? "forest" : "tree", id = isSettled ? "answer" : "estimate";
  const answer = element("strong", { id }, ends.length === 1 ? ends[0][0].answer : wordOutputs(words));
  if (isExact) answer.dataset.values = JSON.stringify(means.flat());
  const lines = [line(isSettled ? `The ${subject} answers` : `An estimate of the ${subject}'s answer`, answer)];
  if (model.classes?.length === 1) {
    if (model.factors[0]) lines.push(line("With the class weights:"));
    const ranked = [...means[0].entries()].filter(([, share]) => share).sort((a, b) => b[1] - a[1]);
    for (const [code, share] of ranked.slice(0, MOST_SHARES)) {
      const range = `about ${wordShare(share)} (${wordShare(lows[0][code])} to ${wordShare(highs[0][code])})`;
      lines.push(line(swatch(code), `${model.classes[0][code]}: ${isExact ? wordShare(share) : range}`));
    }
  }
  if (isExact) return lines;
  const bound = (table, round) => wordOutputs(table.map(([mean], output) => wordMean(mean, output, round)));
  const effect = model.classes
    ? `They ${isSettled ? "cannot" : "could"} change the class.`
    : `The ${subject}'s own answer lies between ${bound(lows, Math.floor)} and ${bound(highs, Math.ceil)}.`;
  return [...lines, line(`This case goes on into branches that are not in this file. ${effect}`)];
}

function describePath(ends) {
  if (ends.length > 1) return [line(`A value is blank, so the case is divided among ${ends.length} branches.`)];
  const steps = [];
  for (let [[node]] = ends; node.parent; node = node.parent) steps.push(element("li", {}, node.condition));
  const heading = isForest ? `Its path in tree ${Number(byId("which").value) + 1}:` : "Its path:";
  return steps.length ? [line(heading), element("ol", {}, ...steps.reverse())] : [];
}

function update() {
  const { values, problems } = readCase(model.fields), result = byId("result");
  const isAsked = form.classList.contains("filled") || !model.fields.length;
  if (problems.length || !isAsked) {
    result.replaceChildren(...(isAsked ? problems : ["Fill in what you know. A blank is a missing value."]).map(text => line(text)));
    return picture.light([]);
  }
  const ends = walk(picture.nodes[0], values);
  result.replaceChildren(...describeAnswer(predict(model, trees, values)), ...describePath(ends));
  picture.light(ends);
}

function describeLegend() {
  const entries = [], labels = model.outputs === 1 ? model.classes?.[0] : [];
  if (!labels) entries.push(["A longer bar is a higher prediction."]);
  labels?.slice(0, MOST_IN_LEGEND).forEach((label, code) => entries.push([swatch(code), label]));
  if (labels?.length > MOST_IN_LEGEND) entries.push([`and ${counted(labels.length - MOST_IN_LEGEND, "more class", "more classes")}.`]);
  if (model.positive !== null) entries.push([`A darker box has a higher rate of ${labels[model.positive]}.`]);
  if (model.rule) entries.push([model.rule]);
  entries.push(["A wider branch has more training rows."]);
  return entries.map(entry => element("span", {}, ...entry));
}

function showTree() {
  const nodes = trees[byId("which")?.value ?? 0], hidden = nodes.reduce((sum, node) => sum + node.cut, 0);
  picture.show(nodes);
  byId("hidden").textContent = hidden
    ? `To keep this file small, ${hidden.toLocaleString("en")} of this tree's ${counted(nodes[0].leaves, "leaf", "leaves")} are left out. A dashed box marks each place.`
    : "";
  update();
}

byId("fields").append(...model.fields.map(makeField));
byId("legend").append(...describeLegend());
for (const type of ["input", "submit"]) {
  form.addEventListener(type, event => {
    event.preventDefault();
    form.classList.add("filled");
    update();
  });
}
form.addEventListener("reset", () => {
  for (const { input } of model.fields) input.value = ""; // the browser clears them only after this event
  form.classList.remove("filled");
  update();
});
byId("which")?.addEventListener("change", showTree);
byId("zoom-in").addEventListener("click", () => picture.zoomTo(picture.zoom * 1.25));
byId("zoom-out").addEventListener("click", () => picture.zoomTo(picture.zoom / 1.25));
byId("fit").addEventListener("click", () => picture.fit());
byId("unfold").addEventListener("click", () => picture.unfoldMore());
byId("fold").addEventListener("click", showTree);
showTree();
