// One run's panel. The arrays are described in drawing.py, and count up from the bottom left.

const buffers = new Map();
function unpacked(text, Type) {
  if (!text) return null;
  if (!buffers.has(text)) buffers.set(text, Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
  return new Type(buffers.get(text));
}
const inGroups = (values, size) =>
  Array.from({ length: values.length / size }, (_, at) => [...values.slice(at * size, (at + 1) * size)]);
const brief = (value) => String(Number(value.toPrecision(3)));
const counted = (count) => count.toLocaleString("en");
const rowName = (data, number) => (data.isFromFile ? `line ${number}` : `x[${number}]`);

const circle = (r) => `m${-r},0a${r},${r} 0 1,0 ${2 * r},0a${r},${r} 0 1,0 ${-2 * r},0`;

function element(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// Where everything is at one frame of a run, in one view.
function sceneOf(data, index, view, frame) {
  const [run, drawing, [width, height]] = [data.runs[index], view.drawings[index], data.size];
  const atFrame = (text, Type) => {
    const values = unpacked(text, Type);
    const size = values?.length / run.steps.length;
    return values?.subarray(frame * size, (frame + 1) * size);
  };
  const shifts = atFrame(drawing.shifts, Int16Array);
  const answers = atFrame(run.answers, data.classes.length > 256 ? Uint16Array : Uint8Array);
  const [nx, ny, offset, scale] = atFrame(drawing.lines, Float32Array) ?? [0, 1];
  const positions = inGroups(unpacked(view.positions, Int16Array) ?? [], 2);
  const points = [...(unpacked(view.marks, Uint16Array) ?? [])].map((mark, at) => {
    const [[x, y], shift] = [positions[at], shifts?.[at] ?? 0];
    const answer = answers?.[mark];
    const label = data.isLabelled ? data.labels[mark] : answer;
    return { mark, label, answer, x: x + shift * nx, y: y + shift * ny };
  });

  let regions = { areas: [], border: "" };
  if (drawing.planes) {
    regions = regionsOfPlanes(inGroups(atFrame(drawing.planes, Float32Array), 3), data.size);
  } else if (drawing.runs) {
    regions = regionsOfRuns(framesOfRuns(unpacked(drawing.runs, Uint8Array), data.size)[frame], data.size);
  } else if (drawing.curves) {
    const heights = [...atFrame(drawing.curves, Int16Array)];
    regions.border = `M${heights.map((y, at) => [(at * width) / (heights.length - 1), y]).join("L")}`;
  } else if (scale) {
    const line = [nx, ny, -offset - (nx * width + ny * height) / 2];
    const { areas, border } = regionsOfPlanes([[0, 0, 0], line], data.size);
    regions.border = border;
    view.sides?.forEach((label, side) => (regions.areas[label] = areas[side]));
  }
  return { ...regions, points, scale };
}

function drawn(data, view, scene, cause, pointed) {
  const { areas, border, points } = scene;
  const radius = points.length > 300 ? 32 : points.length > 40 ? 46 : 68;
  const path = (name, d, more) => element("path", { class: `fnn-${name}`, d, ...more });
  const inClass = (label) => ({ fill: colourOf(label), "data-class": label });
  const at = (applies, shape) =>
    points.filter(applies).map(({ x, y }) => `M${Math.round(x)},${Math.round(data.size[1] - y)}${shape}`).join("");
  const cross = (r) => `m${-r},${-r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;
  const square = (r) => `m${-r},${-r}h${2 * r}v${2 * r}h${-2 * r}z`;
  const transform = `matrix(1 0 0 -1 0 ${data.size[1]})`;
  const classOf = ({ label }) => (data.classes.length ? label : 0);
  return [
    ...areas.flatMap((area, label) => (area ? [path("region", area, { transform, ...inClass(label) })] : [])),
    ...[...new Set(points.map(classOf))].flatMap((label) => {
      const rows = (isHeldOut) =>
        at((point) => classOf(point) === label && Boolean(data.isHeldOut?.[point.mark]) === isHeldOut, markerOf(label, radius));
      const heldOut = data.isHeldOut ? [path("held-out", rows(true), { stroke: colourOf(label) })] : [];
      return [path("rows", rows(false), inClass(label)), ...heldOut];
    }),
    path("wrong", at(isWrong, cross(Math.round(0.95 * radius)))),
    path("third", at(({ answer }) => view.sides && !view.sides.includes(answer), square(Math.round(1.5 * radius)))),
    path("border", border, { transform }),
    path("cause", at(({ mark }) => data.numbers[mark] === cause, circle(150))),
    path("pointed", at(({ mark }) => mark === pointed, circle(110))),
  ];
}

const isWrong = ({ label, answer }) => answer !== undefined && answer !== label;

// How the model does, the step, and any remarks on the picture.
function statusOf(data, view, run, frame, scene) {
  const [error, cause, points] = [run.errors[frame], run.causes?.[frame] ?? -1, scene?.points ?? []];
  const outside = points.filter(({ y }) => y < 0 || y > data.size[1]).length;
  let tally = `${brief(100 * error)}% wrong`;
  if (error === null) tally = "diverged";
  else if (!data.isLabelled) tally = `RMS output ${brief(error)}`;
  else if (!data.classes.length) tally = `RMSE ${brief(error)}`;
  else if (points.length) {
    const whose = view.sides && data.classes.length > 2 ? "this pair's " : "";
    tally = `${points.filter(isWrong).length} of ${whose}${points.length} ${data.noun}s wrong`;
  }
  const remarks = [
    scene?.scale === 0 && "no plane yet",
    scene?.areas.filter(Boolean).length === 1 && "no border in view",
    outside && `${outside} out of view`,
    cause >= 0 && `update from ${rowName(data, cause)}`,
  ];
  const steps = run.steps[frame];
  const when = `${steps % 1 ? "during " : ""}step ${counted(Math.ceil(steps))}`;
  return [tally, when, scene ? remarks.filter(Boolean).join(", ") : ""];
}

// Draws the panel, and gives its points.
function show(figure, data, index, view, moment, pointed) {
  const run = data.runs[index];
  const frame = run.moments.findLastIndex((own) => own <= moment);
  const scene = view && run.errors[frame] !== null ? sceneOf(data, index, view, frame) : null;
  const shapes = scene ? drawn(data, view, scene, run.causes?.[frame], pointed) : [];
  figure.querySelector(".fnn-picture")?.replaceChildren(...shapes);
  const status = figure.querySelector(".fnn-status").children;
  statusOf(data, view, run, frame, scene).forEach((text, at) => (status[at].textContent = text));

  const [bar, words] = figure.querySelector(".fnn-scale")?.children ?? [];
  if (bar) {
    const most = data.size[0] / 5 / scene?.scale;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = [5, 2, 1].map((digit) => digit * power).find((value) => value <= most);
    bar.hidden = !Number.isFinite(length);
    bar.style.width = `${(100 * length * scene?.scale) / data.size[0]}%`;
    words.textContent = bar.hidden ? "" : run.measure.replace("{}", brief(length));
  }
  return scene?.points ?? [];
}

