// The tree's picture: it grows from left to right, and folds, pans and zooms.

const BOX = { width: 164, least: 72, line: 16, gap: 10, across: 198, margin: 16, sign: 40 };
const FIRST_LEAVES = 9, FIRST_DEPTH = 4, WHOLE_LEAVES = 12, MOST_BOXES = 1500;
const PAPER = { width: 680, height: 760 };

const byId = id => document.getElementById(id);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function wordShare(share) {
  const percent = Math.round(share * 100);
  return percent === 0 && share > 0 ? "<1%" : percent === 100 && share < 1 - 1e-12 ? ">99%" : `${percent}%`;
}

// A long subject, such as a sum, is cut short on a line of its own: the comparison is what tells siblings apart.
function conditionLines(condition) {
  const lines = /^(.{22,})( [≤>] [-\d]\S*(?: or missing)?)$/.exec(condition);
  return lines ? lines.slice(1).map(line => element("span", {}, line)) : [condition];
}

class Picture {
  constructor(model) {
    Object.assign(this, { model, window: byId("window"), extent: byId("extent"), zoom: 1, lit: new Set() });
    this.window.addEventListener("keydown", event => this.press(event));
    this.window.addEventListener("pointerdown", event => this.drag(event));
    this.window.addEventListener("wheel", event => this.wheel(event), { passive: false });
  }

  show(nodes) {
    this.nodes = nodes;
    this.lit = new Set();
    this.current = nodes[0];
    const more = BOX.line * nodes.reduce((most, node) => Math.max(most, node.lines.length), 0);
    Object.assign(BOX, { height: BOX.least + more, down: BOX.least + more + BOX.gap });
    const means = this.model.classes ? [0] : nodes.map(node => node.values[0]);
    this.range = [Math.min(...means), Math.max(...means)];
    for (const node of nodes) node.isOpen = node.isOpenForCase = false;
    const isSmall = nodes[0].leaves <= WHOLE_LEAVES;
    this.unfold(isSmall ? WHOLE_LEAVES : FIRST_LEAVES, isSmall ? Infinity : FIRST_DEPTH);
    this.fit(0.75);
  }

  // Open the largest folded nodes until about this many more ends show.
  unfold(room, deepest = Infinity) {
    const folded = this.visible().filter(node => node.test && !isOpen(node));
    for (let isFirst = true; folded.length; isFirst = false) {
      const node = folded.sort((a, b) => a.rows - b.rows).pop();
      if (node.depth >= deepest || (!isFirst && node.children.length > room)) continue;
      node.isOpen = true;
      room -= node.children.length - 1;
      folded.push(...node.children.filter(child => child.test && !child.isOpen));
    }
    this.draw();
  }

  unfoldMore() {
    if (this.shown.length < MOST_BOXES) this.unfold(Math.max(this.shown.length, FIRST_LEAVES));
  }

  visible() {
    const shown = new Set();
    for (const node of this.nodes) if (!node.parent || (shown.has(node.parent) && isOpen(node.parent))) shown.add(node);
    return [...shown];
  }

  light(ends) {
    this.lit = new Set();
    for (const node of this.nodes) node.isOpenForCase = false;
    for (let [node] of ends) {
      for (; node && !this.lit.has(node); node = node.parent) {
        this.lit.add(node);
        node.isOpenForCase = Boolean(node.test);
      }
    }
    this.draw();
    const [end] = ends.reduce((best, each) => (each[1] > best[1] ? each : best), [this.nodes[0], 0]);
    this.reveal(end);
  }

  // Ends take a line each, and a parent sits midway along its children, so no two boxes can meet.
  arrange() {
    this.shown = this.visible();
    let lines = 0;
    for (const node of this.shown) {
      node.x = BOX.margin + node.depth * BOX.across;
      if (!isOpen(node)) node.y = BOX.margin + lines++ * BOX.down;
    }
    for (const node of [...this.shown].reverse()) {
      if (isOpen(node)) node.y = (node.children[0].y + node.children.at(-1).y) / 2;
    }
    const right = node => node.x + BOX.width + (node.leaves > 1 ? BOX.sign : 0);
    this.width = this.shown.reduce((most, node) => Math.max(most, right(node)), 0) + BOX.margin;
    this.height = (lines - 1) * BOX.down + BOX.height + 2 * BOX.margin;
  }

  draw() {
    this.arrange();
    const { style } = this.extent;
    style.setProperty("--width", `${this.width}px`);
    style.setProperty("--height", `${this.height}px`);
    style.setProperty("--print-zoom", Math.min(1, PAPER.width / this.width, PAPER.height / this.height));
    if (!this.shown.includes(this.current)) this.current = this.nodes[0];
    const branches = this.shown.slice(1).sort((a, b) => this.lit.has(a) - this.lit.has(b));
    byId("edges").replaceChildren(...branches.map(node => this.edge(node)));
    byId("boxes").replaceChildren(...this.shown.map(node => (node.box = this.box(node))));
  }

  edge(node) {
    const path = document.createElementNS(byId("edges").namespaceURI, "path");
    const start = node.parent.x + BOX.width, middle = (start + node.x) / 2;
    const from = node.parent.y + BOX.height / 2, to = node.y + BOX.height / 2;
    path.setAttribute("d", `M${start},${from}C${middle},${from} ${middle},${to} ${node.x},${to}`);
    path.setAttribute("stroke-width", 1.5 + (11 * node.rows) / this.nodes[0].rows);
    path.classList.toggle("lit", this.lit.has(node));
    return path;
  }

  box(node) {
    const { classes, colours, outputs } = this.model, rows = counted(node.rows, "row");
    const box = element("div", { className: "box", tabIndex: node === this.current ? 0 : -1 });
    const bar = element("div", { className: "shares" });
    const fill = (share, background) => bar.append(element("i", { style: `width:${100 * share}%;background:${background}` }));
    let sureness = "";
    if (classes && outputs === 1) {
      const [weighted] = sharesOf(node, classes);
      const code = this.model.rule ? classes[0].indexOf(node.answer) : likeliest(weighted); // inner shares are rounded
      const shares = withoutClassWeights(weighted, node.factors);
      shares.forEach((share, each) => share && fill(share, colours[each]));
      box.style.setProperty("--tint", colours[code]);
      if (node.shade === null) sureness = wordShare(shares[code]);
      else box.style.background = `color-mix(in srgb, ${colours[this.model.positive]} ${2 + 48 * node.shade}%, #fff)`;
    } else if (outputs === 1) {
      const [low, high] = this.range;
      fill(0.03 + 0.97 * ((node.values[0] / 2 - low / 2) / (high / 2 - low / 2) || 0), "var(--accent)");
    }
    box.append(
      element("b", {}, ...conditionLines(node.condition)),
      element("div", { className: "line" }, outputs === 1 ? bar : "", element("span", { className: "rows" }, rows)),
      element("div", { className: "line" }, element("span", { className: "says" }, node.answer), sureness),
      ...node.lines.map(words => element("div", { className: "figure" }, words)),
    );

    const hides = node.leaves > 1 && !isOpen(node) ? counted(node.leaves, "leaf", "leaves") : "";
    const below = hides && `; ${hides} ${node.cut ? "not in this file" : "folded"}`;
    box.title = `${node.condition}: ${node.answer}${sureness && ` (${sureness})`}, ${[rows, ...node.lines].join(", ")}${below}`;
    box.dataset.node = node.id;
    if (node.leaves > 1) box.dataset.sign = node.cut ? "…" : hides ? `+${node.leaves}` : "−";
    box.setAttribute("role", "treeitem");
    box.setAttribute("aria-label", box.title);
    box.setAttribute("aria-level", node.depth + 1);
    if (node.test) box.setAttribute("aria-expanded", isOpen(node));
    box.classList.toggle("leaf", node.leaves === 1);
    box.classList.toggle("cut", node.cut > 0);
    box.classList.toggle("lit", this.lit.has(node));
    Object.assign(box.style, { left: `${node.x}px`, top: `${node.y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` });
    box.addEventListener("click", () => this.wasDragged || this.toggle(node));
    return box;
  }

  toggle(node) {
    const before = node.y;
    node.isOpen = Boolean(node.test) && !isOpen(node);
    node.isOpenForCase = false;
    this.draw();
    this.window.scrollTop += (node.y - before) * this.zoom; // the box stays under the pointer
    this.focus(node);
  }

  focus(node) {
    if (!node) return;
    this.current.box.tabIndex = -1;
    this.current = node;
    node.box.tabIndex = 0;
    node.box.focus({ preventScroll: true });
    node.box.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // Scrolls only the picture, so that the page stays still under someone who is typing.
  reveal(node) {
    const frame = this.window.getBoundingClientRect(), box = node.box.getBoundingClientRect();
    const isAside = box.left < frame.left || box.right > frame.right, isBeyond = box.top < frame.top || box.bottom > frame.bottom;
    const toMiddle = (box.top + box.bottom - frame.top - frame.bottom) / 2;
    this.window.scrollBy(isAside ? box.right - frame.right + BOX.sign : 0, isAside || isBeyond ? toMiddle : 0);
  }

  // The point (x, y) of the window stays where it is.
  zoomTo(zoom, x = this.window.clientWidth / 2, y = this.window.clientHeight / 2) {
    const { scrollLeft, scrollTop } = this.window, ratio = Math.min(Math.max(zoom, 0.03), 2.5) / this.zoom;
    this.extent.style.setProperty("--zoom", (this.zoom *= ratio));
    this.window.scrollTo((scrollLeft + x) * ratio - x, (scrollTop + y) * ratio - y);
  }

  fit(least = 0) {
    const tallest = parseFloat(getComputedStyle(this.window).maxHeight) || Infinity;
    this.zoomTo(Math.max(least, Math.min(1, (this.window.offsetWidth - 4) / this.width, (tallest - 4) / this.height)));
    this.window.scrollTo(0, (this.nodes[0].y + BOX.height / 2) * this.zoom - this.window.clientHeight / 2);
  }

  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls, and a pinch arrives with Ctrl
    event.preventDefault();
    const frame = this.window.getBoundingClientRect();
    this.zoomTo(this.zoom * Math.exp(-event.deltaY / 400), event.clientX - frame.left, event.clientY - frame.top);
  }

  drag(down) {
    this.wasDragged = false;
    const frame = this.window, { scrollLeft, scrollTop } = frame;
    const onScrollBar = down.target === frame && (down.offsetX >= frame.clientWidth || down.offsetY >= frame.clientHeight);
    if (down.pointerType !== "mouse" || down.button || onScrollBar) return; // fingers scroll it already
    const move = event => {
      const x = event.clientX - down.clientX, y = event.clientY - down.clientY;
      this.wasDragged ||= Math.hypot(x, y) > 4;
      if (this.wasDragged) frame.scrollTo(scrollLeft - x, scrollTop - y);
    };
    addEventListener("pointermove", move);
    addEventListener("pointerup", () => removeEventListener("pointermove", move), { once: true });
  }

  press(event) {
    const node = this.current, level = this.shown.filter(each => each.depth === node.depth);
    const action = {
      ArrowRight: () => (isOpen(node) ? this.focus(node.children[0]) : this.toggle(node)),
      ArrowLeft: () => this.focus(node.parent),
      ArrowUp: () => this.focus(level[level.indexOf(node) - 1]),
      ArrowDown: () => this.focus(level[level.indexOf(node) + 1]),
      Home: () => this.focus(this.nodes[0]),
      Enter: () => this.toggle(node),
      " ": () => this.toggle(node),
      "+": () => this.zoomTo(this.zoom * 1.25),
      "=": () => this.zoomTo(this.zoom * 1.25),
      "-": () => this.zoomTo(this.zoom / 1.25),
      0: () => this.fit(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}

function isOpen(node) {
  return node.isOpen || node.isOpenForCase;
}
