// Playing, scrubbing and pointing.

const SECONDS = 10; // For the whole of training.
const REACH = 24; // In pixels, from the pointer to a row. A finger needs as much.
const SLOP = 8; // A finger that taps moves up to so many pixels.

function start(root) {
  const one = (selector) => root.querySelector(selector);
  const all = (selector) => [...root.querySelectorAll(selector)];
  const data = JSON.parse(one("script[type='application/json']").textContent);
  const [button, output, menu, range, tip] = ["button", "output", "select", "input", ".fnn-tip"].map(one);
  const [figures, curves, errors] = [all(".fnn-panel"), all("polyline").reverse(), one(".fnn-errors svg")];
  const last = data.epochs.length - 1;
  let [timer, pointed, points] = [null, null, []];

  // Everything is drawn from the controls, which a browser may set by itself on Back.
  function draw() {
    const [moment, view] = [range.valueAsNumber, data.views[menu.selectedIndex]];
    points = figures.map((figure, index) => show(figure, data, index, view, moment, pointed?.mark));
    const epoch = data.epochs[moment];
    output.textContent = `Epoch ${epoch < 100 ? brief(epoch) : Math.floor(epoch)} of ${data.epochs[last]}`;
    range.setAttribute("aria-valuetext", output.textContent);
    one(".fnn-moment").setAttribute("d", `M${moment / last},0V-1`);
    all(".fnn-reading").forEach((note, index) => (note.hidden = index !== menu.selectedIndex));
    all(".fnn-of-pairs").forEach((entry) => (entry.hidden = !view.sides));
    explain();
  }

  function explain() {
    const point = pointed && points[pointed.panel].find(({ mark }) => mark === pointed.mark);
    tip.hidden = !point;
    if (!point) return;
    const label = data.classes[point.label] ?? point.label;
    const answer = isWrong(point) ? `\nanswered: ${data.classes[point.answer]}` : "";
    tip.textContent = `${rowName(data, data.numbers[point.mark])}: ${label}${answer}`;
    const [x, y] = onScreen(pointed.panel)(point);
    const frame = root.getBoundingClientRect();
    const left = Math.min(x - frame.left - tip.offsetWidth / 2, frame.width - tip.offsetWidth);
    tip.style.translate = `${Math.max(0, left)}px ${y - frame.top - tip.offsetHeight - 16}px`;
  }

  function onScreen(panel) {
    const box = figures[panel].querySelector(".fnn-picture").getBoundingClientRect();
    return ({ x, y }) => [box.left + (x / data.size[0]) * box.width, box.bottom - (y / data.size[1]) * box.height];
  }

  function point(event) {
    const panel = figures.indexOf(event.target.closest(".fnn-picture")?.closest(".fnn-panel"));
    const place = panel >= 0 && onScreen(panel);
    let [nearest, least] = [null, REACH];
    for (const each of points[panel] ?? []) {
      const [x, y] = place(each);
      const distance = Math.hypot(x - event.clientX, y - event.clientY);
      if (distance < least) [nearest, least] = [{ panel, mark: each.mark }, distance];
    }
    if (nearest?.mark === pointed?.mark && nearest?.panel === pointed?.panel) return;
    pointed = nearest;
    draw();
  }

  function go(moment) {
    range.value = moment;
    draw();
  }

  function pause() {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  }

  function playOrPause() {
    if (timer) return pause();
    if (range.valueAsNumber === last) go(0);
    const interval = Math.min(600, Math.max(60, (1000 * SECONDS) / last));
    const stride = Math.ceil((interval * last) / SECONDS / 1000 - 1e-9);
    button.textContent = "Pause";
    timer = setInterval(() => {
      go(range.valueAsNumber + stride);
      if (range.valueAsNumber === last || !root.isConnected) pause();
    }, interval);
  }

  // A finger that comes down on the curve may be scrolling. It scrubs once it moves across, or lifts.
  let press = null;
  function scrub(event) {
    if (event.type === "pointerdown") {
      press = event;
      errors.setPointerCapture(event.pointerId); // So that a drag goes on past the curve's end.
    }
    if (!errors.hasPointerCapture(event.pointerId)) return;
    const [across, up] = [event.clientX - press.clientX, event.clientY - press.clientY].map(Math.abs);
    const isMeant = event.type === "pointerup" ? up <= Math.max(across, SLOP) : across > Math.max(up, SLOP);
    if (event.pointerType === "touch" && !isMeant) return;
    const box = errors.getBoundingClientRect();
    pause();
    go(Math.round(((event.clientX - box.left) / box.width) * last));
  }

  button.addEventListener("click", playOrPause);
  menu.addEventListener("change", draw);
  range.addEventListener("input", () => (pause(), draw()));
  range.addEventListener("keydown", (event) => {
    event.stopPropagation(); // A notebook has its own use for the arrows.
    if (event.key === " ") event.preventDefault(), playOrPause();
  });
  for (const type of ["pointerdown", "pointermove", "pointerup"]) errors.addEventListener(type, scrub);
  root.addEventListener("pointerdown", point);
  root.addEventListener("pointermove", point);
  root.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(event));
  addEventListener("pageshow", () => setTimeout(draw));
  // Paper cannot play, so a player that is still at the start prints the end.
  addEventListener("beforeprint", () => {
    if (range.valueAsNumber > 0) return;
    go(last);
    addEventListener("afterprint", () => go(0), { once: true });
  });

  figures.forEach((figure, index) => {
    const dashes = DASHES[(index + Math.floor(index / MARKERS.length)) % DASHES.length];
    for (const line of [curves[index], figure.querySelector(".fnn-curve")]) {
      Object.assign(line.style, { stroke: colourOf(index), strokeDasharray: dashes });
    }
    figure.addEventListener("pointerenter", () => curves[index].classList.add("fnn-chosen"));
    figure.addEventListener("pointerleave", () => curves[index].classList.remove("fnn-chosen"));
  });
  all(".fnn-class").forEach((marker, label) => {
    marker.setAttribute("d", `M0,0${markerOf(label, 4.5)}`);
    marker.setAttribute("fill", colourOf(label));
  });
  root.classList.add("fnn-started");
  draw();
}

// A notebook runs a copy of this script, so it cannot find its player by its own place.
document.querySelectorAll(".fnn-player:not(.fnn-started)").forEach(start);
