// Send a case down the trees, with the same arithmetic as the model's own prediction.
//
// A tree is a list of nodes in preorder: [number, parent, rows, condition, answer, values, below].
//   condition, answer  places in model.words
//   values             slot, share, slot, share, ... for the classes present; or else each output's mean, and where
//                      leaves were cut off, then each output's lowest answer among them, and then its highest
//   below              nothing for a leaf; the count of leaves that were cut off; or [column, missing, rule]
//   column             a column's place, or the [place, weight] of each term of a weighted sum
//   missing            the branch of a blank, or in C4.5 each branch's share of it
//   rule               upper limits, or else each branch's category codes, with null for all the rest

function unpack(packed, words, factors, figures = {}) {
  const nodes = new Map();
  for (const [id, above, rows, condition, answer, values, below] of packed) {
    const parent = nodes.get(above);
    const node = {
      id, parent, rows, values, factors, children: [], depth: parent ? parent.depth + 1 : 0,
      condition: words[condition], answer: words[answer], shade: figures[id]?.[0] ?? null, lines: figures[id]?.slice(1) ?? [],
      test: Array.isArray(below) ? below : null, cut: typeof below === "number" ? below : 0,
    };
    parent?.children.push(node);
    nodes.set(id, node);
  }
  const listed = [...nodes.values()];
  for (const node of [...listed].reverse()) {
    node.leaves = node.children.reduce((sum, child) => sum + child.leaves, 0) || node.cut || 1;
  }
  return listed;
}

function branchOf(rule, value) {
  if (!rule.includes(null)) {
    const branch = rule.findIndex(limit => value <= Number(limit));
    return branch < 0 ? rule.length : branch;
  }
  const branch = rule.findIndex(codes => codes?.includes(value));
  return branch < 0 ? rule.indexOf(null) : branch;
}

function valueOf(column, values) {
  if (!Array.isArray(column)) return values.get(column);
  return column.reduce((sum, [place, weight]) => sum + weight * values.get(place), 0);
}

// The nodes at which the case ends, each with its share of the case.
function walk(root, values) {
  const ends = [], pending = [[root, 1]];
  while (pending.length) {
    const [node, share] = pending.pop();
    if (!node.test) {
      ends.push([node, share]);
      continue;
    }
    const [column, missing, rule] = node.test, value = valueOf(column, values);
    if (!Number.isNaN(value)) pending.push([node.children[branchOf(rule, value)], share]);
    else if (!Array.isArray(missing)) pending.push([node.children[missing], share]);
    else node.children.forEach((child, i) => share * missing[i] > 0 && pending.push([child, share * missing[i]]));
  }
  return ends;
}

// For each output, a node's share of each class.
function sharesOf(node, classes) {
  const slots = classes.flat().fill(0);
  for (let i = 0; i < node.values.length; i += 2) slots[node.values[i]] = node.values[i + 1];
  return classes.map(labels => slots.splice(0, labels.length));
}

// Shares of the rows, from shares of the weight.
function withoutClassWeights(shares, factors) {
  if (!factors) return shares;
  const rows = shares.map((share, code) => share / factors[code]), total = rows.reduce((sum, each) => sum + each);
  return rows.map(each => each / total);
}

function likeliest(shares) {
  return shares.reduce((best, share, code) => (share > shares[best] ? code : best), 0);
}

// The class that the model's costs and threshold choose, by the rule of model/decision.py.
function decide(shares, { positive, threshold, extras }) {
  const merits = [...shares];
  for (const [actual, predicted, extra] of extras) merits[predicted] -= shares[actual] * extra;
  if (threshold !== null) merits[positive] = shares[positive] >= threshold ? Infinity : -Infinity;
  return likeliest(merits);
}

// For each output, what a node adds to each of its slots: as an estimate, at least, and at most.
function amountsOf(node, { classes, outputs, votes }) {
  if (!classes) {
    const part = place => node.values.slice(place * outputs, (place + 1) * outputs).map(mean => [Number(mean)]);
    return (node.cut ? [0, 1, 2] : [0, 0, 0]).map(part);
  }
  const shares = sharesOf(node, classes), each = amount => shares.map(own => own.map(amount));
  if (node.cut) return [shares, each(() => 0), each(share => Number(share > 0))];
  const own = votes ? each((_, code, all) => Number(code === likeliest(all))) : shares;
  return [own, own, own];
}

// For each output the mean answer. Where the case meets a branch that was cut off, that branch's own answer stands in,
// and the model's lies between `lows` and `highs`.
function predict(model, trees, values) {
  const ends = trees.flatMap(nodes => walk(nodes[0], values));
  const sums = [0, 1, 2].map(() => Array.from({ length: model.outputs }, () => []));
  // Shares are divided last, so that ties stay ties, and means first, so that their sum stays in range.
  const [before, after] = model.classes ? [1, trees.length] : [trees.length, 1];
  for (const [node, share] of ends) {
    amountsOf(node, model).forEach((amounts, kind) => amounts.forEach((own, output) => {
      const sum = sums[kind][output];
      own.forEach((amount, slot) => (sum[slot] = (sum[slot] ?? 0) + (amount * share) / before));
    }));
  }
  const [means, lows, highs] = sums.map(kind => kind.map(own => own.map(sum => sum / after)));
  const isExact = !ends.some(([node]) => node.cut);
  const cannotChange = (shares, output) => {
    if (model.rule) {
      const [low, high] = [lows, highs].map(bounds => bounds[output][model.positive]);
      return low >= model.threshold + 1e-9 && model.threshold !== null || (shares.length === 2 && high < model.threshold - 1e-9);
    }
    const best = likeliest(shares);
    return highs[output].every((high, code) => code === best || high < lows[output][best] - 1e-9);
  };
  return { means, lows, highs, ends, isExact, isSettled: isExact || Boolean(model.classes && means.every(cannotChange)) };
}
