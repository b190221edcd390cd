// The looks of classes and runs, as in the figures, and the outlines of regions as SVG paths.

const polygon = (corners) => (corners.length ? `M${corners.join("L")}z` : "");

// The corners of a marker of radius 1. Every other one is at `inner`.
const regular = (count, turn, inner = 1) =>
  Array.from({ length: count }, (_, corner) => {
    const [angle, radius] = [2 * Math.PI * (corner / count + turn), corner % 2 ? inner : 1];
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  });
const scaled = (corners, across, up = across) => corners.map(([x, y]) => [x * across, y * up]);
const triangle = (turn) => scaled(regular(3, turn), 1.3);
const plus = regular(4, 0).flatMap(([x, y]) =>
  [[1.1, -0.4], [1.1, 0.4], [0.4, 0.4]].map(([out, side]) => [out * x - side * y, out * y + side * x]),
);
const MARKERS = [
  regular(14, 0), scaled(regular(4, 1 / 8), 1.2), triangle(0), scaled(regular(4, 0), 1.25),
  triangle(1 / 2), plus, triangle(3 / 4), scaled(regular(10, 0, 0.45), 1.45),
  triangle(1 / 4), scaled(regular(5, 0), 1.1), scaled(regular(4, 0), 0.8, 1.35), regular(6, 1 / 4),
];
const DASHES = ["none", "6 3", "7 2 2 2", "2 2"];
const colourOf = (index) => `var(--colour-${index % MARKERS.length})`;

// A relative path, which draws a class's marker wherever the pen is.
function markerOf(index, radius) {
  const cycle = Math.floor(index / MARKERS.length);
  const corners = scaled(MARKERS[(index + cycle) % MARKERS.length], radius);
  const steps = corners.map((corner, at) =>
    corner.map((value, axis) => (value - (corners[at - 1]?.[axis] ?? 0)).toFixed(1)),
  );
  return `m${steps.join(" ")}z`;
}

// The part of a polygon where `score` is at least 0, by Sutherland and Hodgman's method.
function clipped(corners, score) {
  return corners.flatMap((end, at) => {
    const start = corners.at(at - 1);
    const [before, after] = [score(start), score(end)];
    const crossing = start.map((value, axis) => value + ((end[axis] - value) * before) / (before - after));
    return [...(before >= 0 !== after >= 0 ? [crossing] : []), ...(after >= 0 ? [end] : [])];
  });
}

// Where each of some affine scores is the highest. Of equal ones, the first wins.
function regionsOfPlanes(planes, [width, height]) {
  // Wider than the panel, so that the outline shows only the borders between regions.
  const [low, right, top] = [-99, width + 99, height + 99];
  const areas = planes.map((own, index) =>
    planes.reduce((corners, other, rival) => {
      const [a, b, c] = own.map((value, at) => value - other[at]);
      if (rival < index && !a && !b && !c) return [];
      return clipped(corners, ([x, y]) => a * x + b * y + c);
    }, [[low, low], [right, low], [right, top], [low, top]]),
  ).map(polygon);
  return { areas, border: areas.join("") };
}

// A raster's bytes, cut into a grid's width and runs for each frame.
function framesOfRuns(bytes, [width, height]) {
  const frames = [];
  for (let at = 0; at < bytes.length; ) {
    const [across, start] = [bytes[at++] + 1, at];
    for (let left = (across * across * height) / width; left > 0; at += 2) left -= bytes[at] + 1;
    frames.push({ across, runs: bytes.subarray(start, at) });
  }
  return frames;
}

function regionsOfRuns({ across, runs }, [width, height]) {
  const side = width / across;
  const [up, areas] = [height / side, []];
  const cells = new Uint8Array(across * up);
  for (let at = 0, cell = 0; at < runs.length; at += 2) {
    const [length, label] = [runs[at] + 1, runs[at + 1]];
    const corner = [(cell % across) * side, Math.floor(cell / across) * side];
    areas[label] = `${areas[label] ?? ""}M${corner}h${length * side}v${side}h${-length * side}z`;
    cells.fill(label, cell, (cell += length));
  }
  return { areas, border: borderOf(cells, across, up, side) };
}

// Marching squares. The cells nearby say where the line passes between two, so it has no stairs.
function borderOf(cells, across, up, side) {
  const at = (x, y) => cells[Math.min(Math.max(y, 0), up - 1) * across + Math.min(Math.max(x, 0), across - 1)];
  function crossing(x, y, dx, dy) {
    const [here, there] = [at(x, y), at(x + dx, y + dy)];
    if (here === there) return [];
    let share = 0;
    for (let aside = -3; aside <= 3; aside++) {
      for (const along of [0, 1]) share += at(x + along * dx + aside * dy, y + along * dy + aside * dx) === here;
    }
    const passed = Math.min(Math.max(share / 7 - 0.5, 0), 1);
    return [[x + 0.5 + passed * dx, y + 0.5 + passed * dy].map((value) => Math.round(value * side))];
  }
  let border = "";
  for (let y = -1; y < up; y++) {
    for (let x = -1; x < across; x++) {
      const first = at(x, y);
      if (first === at(x + 1, y) && first === at(x, y + 1) && first === at(x + 1, y + 1)) continue;
      const edges = [[x, y, 1, 0], [x, y, 0, 1], [x + 1, y, 0, 1], [x, y + 1, 1, 0]];
      border += `M${edges.flatMap((edge) => crossing(...edge)).join("L")}`;
    }
  }
  return border;
}

