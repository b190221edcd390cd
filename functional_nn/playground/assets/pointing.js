// Dragging points and the line, by mouse or finger.

const inPanel = ({ box: [low, high], player }, x) =>
  x.map((value, axis) => ((value - low[axis]) / (high[axis] - low[axis])) * player.size[axis]);
const inTable = ({ box: [low, high], player }, place) =>
  place.map((value, axis) => low[axis] + (value / player.size[axis]) * (high[axis] - low[axis]));
const between = (from, to, share) => from.map((value, axis) => value + share * (to[axis] - value));
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1];

// To the decimal place that is about a thousandth of `range`, so that dragging gives short numbers.
function rounded(value, range) {
  const unit = 10 ** Math.floor(Math.log10(range / 300));
  return Number((Math.round(value / unit) * unit).toPrecision(15));
}

// Where the chosen neuron's line crosses the panel, with its positive side to the left.
function lineOf(state) {
  const { box, neuron, player: { size: [width, height] } } = state;
  if (!box || neuron.at[0]) return null;
  const corners = [[0, 0], [width, 0], [width, height], [0, height]];
  const scores = corners.map((corner) => dot(neuron.weights, inTable(state, corner)) - neuron.threshold);
  const crossing = (isRising) => corners.flatMap((end, at) => {
    const [before, after] = [scores.at(at - 1), scores[at]];
    return before >= 0 !== isRising && after >= 0 === isRising ? [between(corners.at(at - 1), end, before / (before - after))] : [];
  });
  const ends = [...crossing(false), ...crossing(true)];
  return ends.length === 2 ? { ends, handles: [0.2, 0.8].map((share) => between(...ends, share)) } : null;
}

// The request that puts the line through two places of the panel. Its weights keep their length.
function wireThrough(state, places, length) {
  const [from, to] = places.map((place) => inTable(state, place));
  const [[dx, dy], size] = [minus(to, from), minus(state.box[1], state.box[0])];
  const exact = [-dy, dx].map((value) => (value * length) / Math.hypot(dx, dy));
  const range = dot(exact.map(Math.abs), size);
  const weights = exact.map((value, axis) => rounded(value, range / size[axis]));
  return { do: "wire", weights, threshold: rounded(dot(weights, between(from, to, 0.5)), range) };
}

function listenToPointer(root, { current, ask, choose, newPoint }) {
  // What a press would start, as a function that is given each place until the release.
  function gestureAt(event, target) {
    const [state, picture] = [current(), target.closest(".fnn-picture")];
    if (!picture || !state?.box) return null;
    const [{ size, places, numbers, labels, isHeldOut }, frame] = [state.player, picture.getBoundingClientRect()];
    const placeOf = ({ clientX, clientY }) =>
      [((clientX - frame.left) / frame.width) * size[0], ((frame.bottom - clientY) / frame.height) * size[1]];
    const [press, reach] = [placeOf(event), (18 * size[0]) / frame.width];
    const away = (place) => Math.hypot(...minus(place, press));
    const within = (place) => place.map((value, axis) => Math.min(Math.max(value, 30), size[axis] - 30));
    const x = (place) => inTable(state, within(place)).map((value, axis) => rounded(value, state.box[1][axis] - state.box[0][axis]));
    const distances = places.map((place) => away(inPanel(state, place)));
    const mark = distances.indexOf(Math.min(reach, ...distances));
    const line = picture.closest(".fnn-panel").previousElementSibling ? null : lineOf(state);
    const handle = line?.handles.findIndex((place) => away(place) < reach) ?? -1;
    const length = Math.hypot(...state.neuron.weights) || 1;
    const wire = (ends) => Math.hypot(...minus(...ends)) > reach && ask(wireThrough(state, ends, length), "wire");
    const tool = root.dataset.tool;

    if (tool === "add") return { placeOf, tap: () => ask({ do: "place", x: x(press), ...newPoint() }) };
    if (tool === "remove") return mark < 0 ? null : { placeOf, tap: () => ask({ do: "remove", row: numbers[mark] }) };
    if (tool === "line") return state.neuron.at[0] ? null : { placeOf, drag: (place) => wire([press, place]) };
    if (handle >= 0) return { placeOf, drag: (place) => wire(line.handles.with(handle, place)) };
    if (mark >= 0) {
      const point = { do: "place", row: numbers[mark], label: labels[mark], is_held_out: isHeldOut[mark] };
      const offset = minus(press, inPanel(state, places[mark]));
      const select = () => choose(numbers[mark]);
      return { placeOf, tap: select, drag: (place) => ask({ ...point, x: x(minus(place, offset)) }, "place").then(select) };
    }
    if (!line) return null;
    const [along, from] = [minus(...line.ends), minus(press, line.ends[0])];
    if (Math.abs(along[0] * from[1] - along[1] * from[0]) / Math.hypot(...along) > reach) return null;
    return { placeOf, drag: (place) => wire(line.handles.map((end) => minus(end, minus(press, place)))) };
  }

  let gesture = null;
  root.addEventListener("pointerdown", (event) => {
    gesture = event.isPrimary && !event.button ? gestureAt(event, event.target) : null;
    if (!gesture) return;
    gesture.from = [event.clientX, event.clientY];
    event.target.closest(".fnn-picture").setPointerCapture(event.pointerId);
  });
  root.addEventListener("pointermove", (event) => {
    if (!gesture?.drag) return;
    gesture.hasMoved ||= Math.hypot(...minus([event.clientX, event.clientY], gesture.from)) > 3;
    if (gesture.hasMoved) gesture.drag(gesture.placeOf(event));
  });
  root.addEventListener("pointerup", () => {
    if (gesture && !gesture.hasMoved) gesture.tap?.();
    gesture = null;
  });
  root.addEventListener("pointercancel", () => (gesture = null));
  // A finger scrolls the page, unless it has come down on something to drag.
  root.addEventListener("touchstart", (event) => gesture?.drag && event.preventDefault(), { passive: false });
}
