// From a reply to the page. Elements are kept from frame to frame, so that the focus stays.

const named = (parent, name) => parent.querySelector(`[name="${name}"]`);
const setText = (node, text) => node.textContent !== text && (node.textContent = text);

// What somebody is typing is left alone.
function setValue(input, value) {
  if (!input.dataset.isEdited && input.value !== String(value)) input.value = value;
}

function setOptions(select, texts, chosen) {
  const key = JSON.stringify(texts);
  if (select.dataset.texts !== key) select.replaceChildren(...texts.map((text) => new Option(text, text)));
  select.dataset.texts = key;
  if (chosen !== undefined && select.selectedIndex !== chosen) select.selectedIndex = chosen;
}

// Gives `parent` a copy of a template for each item, and has `fill` bring each up to date.
function setChildren(root, parent, template, items, fill) {
  const { content } = root.querySelector(`template.fnn-${template}`);
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(content.firstElementChild.cloneNode(true));
  items.forEach((item, index) => fill(parent.children[index], item, index));
}

function setRulers(plot, rulers) {
  const key = JSON.stringify(rulers);
  if (plot.dataset.rulers === key) return;
  plot.dataset.rulers = key;
  ["across", "up"].forEach((direction, axis) => {
    const [name, ticks] = rulers?.[axis] ?? ["", []];
    const [along, title] = plot.querySelectorAll(`.fnn-${direction}`);
    along.hidden = title.hidden = !rulers;
    title.textContent = name;
    along.style.setProperty("--digits", Math.max(0, ...ticks.map(([, text]) => text.length)));
    along.replaceChildren(...ticks.map(([share, text]) => {
      const tick = Object.assign(document.createElement("span"), { textContent: text });
      tick.style.setProperty("--at", share);
      return tick;
    }));
  });
}

function showSettings(root, state) {
  const { settings, player } = state;
  setOptions(named(root, "table"), state.tables, state.tables.indexOf(state.table));
  setOptions(named(root, "against"), ["all", ...player.classes.map((name) => `${name} against the rest`)], 0);
  named(root, "against").parentElement.hidden = player.classes.length < 3;
  setValue(named(root, "hidden"), settings.hidden.join(", "));
  for (const name of ["activation", "optimizer", "batch_size", "seed"]) setValue(named(root, name), settings[name]);
  setText(root.querySelector(".fnn-notices"), state.notices.join(" "));
  setText(root.querySelector("output"), `Step ${counted(state.step)}`);
  setOptions(named(root, "label"), player.classes);
  setOptions(named(root, "racer"), settings.rules, state.racer);
  state.features.forEach((name, axis) => setText(named(root, `x${axis}`).previousElementSibling, name));
  root.querySelectorAll(".fnn-editing").forEach((part) => (part.hidden = !state.box));
  named(root, "more").hidden = settings.rules.length >= MOST_RULES;
  named(root, "separate").hidden = player.classes.length !== 2;
  named(root, "swap").hidden = !(state.neuron.weights.length && player.classes.length);
}

function showKey(root, { classes, isHeldOut }) {
  const entries = classes.map((name, label) => [name, `M0,0${markerOf(label, 4.5)}`, "", colourOf(label)]);
  if (isHeldOut.includes(true)) entries.push(["held out", `M0,0${markerOf(0, 4.5)}`, "fnn-pointed"]);
  if (classes.length) entries.push(["answered wrongly", "M-4-4l8 8m0-8l-8 8", "fnn-wrong"]);
  setChildren(root, root.querySelector(".fnn-key"), "a-class", entries, (entry, [name, d, kind, fill = ""]) => {
    setText(entry.lastElementChild, name);
    for (const pair of Object.entries({ d, class: kind, fill })) entry.querySelector("path").setAttribute(...pair);
  });
}

function showPanels(root, state, chosenRow) {
  const { player: data, settings } = state;
  const chosen = data.numbers.indexOf(chosenRow);
  buffers.clear(); // No frame is drawn twice here, so none is kept.
  setChildren(root, root.querySelector(".fnn-panels"), "a-panel", data.runs, (figure, _, index) => {
    const [racer, picture] = [index - 1, figure.querySelector(".fnn-picture")];
    for (const part of figure.querySelector(".fnn-name").children) {
      part.toggleAttribute("hidden", part.matches("b") === index > 0);
    }
    if (index) {
      setOptions(named(figure, "rule"), state.suited, state.suited.indexOf(settings.rules[racer]));
      setValue(named(figure, "rate"), state.rates[racer]);
      named(figure, "drop").hidden = settings.rules.length === 1;
      figure.querySelector(".fnn-curve").style.stroke = colourOf(racer);
    }
    picture.setAttribute("viewBox", `0 0 ${data.size.join(" ")}`);
    setRulers(figure.querySelector(".fnn-plot"), data.rulers);
    figure.querySelector(".fnn-scale").hidden = Boolean(data.rulers);
    const points = show(figure, data, index, data.views[0], 0, chosen);
    data.tallies[index].forEach((text, at) => setText(figure.querySelector(".fnn-status").children[at], text));
    if (!index) picture.append(...overlay(state, points));
  });
  setText(root.querySelector(".fnn-reading"), data.note);
}

// On the start's panel: the chosen neuron's line with its handles, and the rows of a proof.
function overlay(state, points) {
  const { player: { size, numbers }, proof } = state;
  const transform = `matrix(1 0 0 -1 0 ${size[1]})`;
  const path = (name, d) => element("path", { class: `fnn-${name}`, d, transform });
  const ring = (r) => (place) => `M${place}${circle(r)}`;
  const ringed = points.filter(({ mark }) => proof?.rows.includes(numbers[mark])).map(({ x, y }) => [x, y]);
  const spokes = proof?.meeting ? ringed.map((place) => `M${place}L${inPanel(state, proof.meeting)}`) : [];
  const line = lineOf(state);
  return [
    path("ringed", [...ringed.map(ring(130)), ...spokes].join("")),
    ...(line ? [path("wire", `M${line.ends.join("L")}`), path("handles", line.handles.map(ring(90)).join(""))] : []),
  ];
}

function showWiring(root, { neuron, proof, player }) {
  setText(root.querySelector(".fnn-equation"), neuron.equation);
  const fields = neuron.inputs.map((name, at) => [`weight of ${name}`, neuron.weights[at]]);
  if (fields.length) fields.push([player.classes.length ? "threshold" : "threshold, to subtract", neuron.threshold]);
  setChildren(root, root.querySelector(".fnn-weights"), "a-weight", fields, (label, [name, value]) => {
    setText(label.firstElementChild, name);
    setValue(label.lastElementChild, Number(value.toPrecision(neuron.digits)));
  });
  setText(root.querySelector(".fnn-proof"), proof?.words ?? "");
}

function showCurves(root, { curves, moment, moments }) {
  const plot = root.querySelector(".fnn-errors");
  const lines = curves.lines.flatMap((both, racer) => both.map((points, isHeldOut) =>
    element("polyline", { class: `fnn-curve${isHeldOut ? " fnn-dotted" : ""}`, points, style: `stroke: ${colourOf(racer)}` }),
  ));
  plot.firstElementChild.replaceChildren(...lines, element("path", { class: "fnn-moment", d: `M${curves.now},0V-1` }));
  setRulers(plot, curves.rulers);
  named(plot, "moment").max = moments - 1;
  setValue(named(plot, "moment"), moment);
}

function showUpdates(root, { updates, settings, layers, neuron }) {
  const of = layers.flat().length > 1 ? `, neuron ${layers[neuron.at[0]][neuron.at[1]]}` : "";
  const parent = root.querySelector(".fnn-updates");
  // A screen reader is told of a single step, and not of each one while they run.
  parent.ariaLive = named(root, "play").textContent === "Play" ? "polite" : "off";
  setChildren(root, parent, "an-update", updates[0] ? updates : [null], (part, update, racer) => {
    const texts = update ? [settings.rules[racer] + of, update.rule, update.words] : ["", "", "Press Step to see one."];
    texts.forEach((text, at) => setText(part.children[at], text));
    setChildren(root, part.lastElementChild, "a-line", update?.lines ?? [], (line, both) =>
      both.forEach((text, at) => setText(line.children[at], text)),
    );
  });
}

function showNeurons(root, { layers, frozen, responses, neuron }) {
  setChildren(root, root.querySelector(".fnn-layers"), "a-layer", layers, (part, names, layer) => {
    setText(part.firstElementChild, layer < layers.length - 1 ? `Hidden layer ${layer + 1}` : "Output layer");
    if (!named(part, "frozen").dataset.isEdited) named(part, "frozen").checked = frozen[layer];
    setChildren(root, part.lastElementChild, "a-neuron", names, (button, name, place) => {
      setText(button.lastElementChild, (button.title = name));
      button.ariaPressed = String([layer, place]) === String(neuron.at);
      paint(button.firstElementChild, responses?.shape ?? [1, 1], unpacked(responses?.pictures[layer][place], Int8Array));
    });
  });
  const note = responses?.note ?? "This rule predicts in its own way, so its neurons have no pictures.";
  setText(root.querySelector(".fnn-responses"), `${note} Choose a neuron to wire it, or to see its step.`);
}

function paint(canvas, [width, height], values) {
  const image = new ImageData(width, height);
  values?.forEach((value, at) => image.data.set([...(value > 0 ? [213, 94, 0] : [0, 114, 178]), 2 * Math.abs(value)], 4 * at));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function showAll(root, state, chosenRow) {
  for (const part of [showSettings, showPanels, showWiring, showCurves, showUpdates, showNeurons]) part(root, state, chosenRow);
  showKey(root, state.player);
}
