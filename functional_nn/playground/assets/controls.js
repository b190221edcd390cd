// What each control asks for.

function startPlayground(parent, send) {
  parent.innerHTML = MARKUP;
  const root = parent.firstElementChild;
  const one = (name) => named(root, name);
  const placeIn = (selector, control) => [...root.querySelectorAll(selector)].findIndex((part) => part.contains(control));
  const say = (text) => setText(root.querySelector(".fnn-message"), text);
  const draw = () => state && showAll(root, state, one("row").valueAsNumber);
  let state = null;

  const { ask, pause, toggle } = conversation(send, {
    onReply: (reply) => (reply.file ? save(reply) : reply.error || (state = reply), draw()),
    onMessage: say,
    onPlaying: (isPlaying) => setText(one("play"), isPlaying ? "Pause" : "Play"),
    speed: () => Number(one("speed").value),
    isShown: () => root.isConnected,
  });

  // These begin another race, or go back in this one, so the steps stop for them.
  const askPaused = (request, key) => (pause(), ask(request, key));
  const configure = (changes) =>
    askPaused(() => ({ do: "configure", settings: { ...state.settings, ...changes(state.settings) } }));
  const setting = (name, read) => (input) => configure(() => ({ [name]: read(input.value) }));
  const racerOf = (control) => placeIn(".fnn-panel", control) - 1;
  const wire = (change) => askPaused(() => {
    const numbers = change([...state.neuron.weights, state.neuron.threshold]);
    return { do: "wire", weights: numbers.slice(0, -1), threshold: numbers.at(-1) };
  });
  const newPoint = () => ({ label: one("label").selectedIndex, is_held_out: one("held").checked });
  const typedPoint = () => ({ do: "place", x: ["x0", "x1"].map((name) => one(name).valueAsNumber), ...newPoint() });
  const withRow = (request) =>
    one("row").value ? ask({ ...request, row: one("row").valueAsNumber }) : say("Type a point's number first, or tap one.");

  function choose(row) {
    const { numbers, places, labels, isHeldOut } = state.player;
    const mark = numbers.indexOf(row);
    if (mark < 0) return;
    [one("row").value, one("x0").value, one("x1").value] = [row, ...places[mark]];
    [one("label").selectedIndex, one("held").checked] = [labels[mark], isHeldOut[mark]];
    draw();
  }

  function save({ file, content }) {
    const link = Object.assign(document.createElement("a"), { download: file });
    link.href = URL.createObjectURL(new Blob([unpacked(content, Uint8Array)]));
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  function upload(input) {
    const [file] = input.files;
    if (!file) return;
    if (file.size > MOST_FILE_BYTES) {
      return say(`The page takes ${MOST_FILE_BYTES / 1e6} MB at most. Name a larger table when you start the playground.`);
    }
    const reader = new FileReader();
    reader.onload = () =>
      askPaused({ do: "upload", name: file.name, content: reader.result.split(",")[1] ?? "", target: one("target").value });
    reader.readAsDataURL(file);
    input.value = ""; // The same file can then be chosen again, with another target.
  }

  const onClick = {
    play: toggle,
    step: () => askPaused({ do: "advance", steps: 1 }),
    back: () => askPaused(() => ({ do: "rewind", moment: Math.max(0, state.moment - 1) })),
    restart: () => askPaused({ do: "rewind", moment: 0 }),
    reseed: () => configure(({ seed }) => ({ seed: seed + 1 })),
    more: () => configure(({ rules }) => ({ rules: [...rules, state.suited.find((name) => !rules.includes(name))] })),
    drop: (button) => configure(({ rules }) => ({ rules: rules.toSpliced(racerOf(button), 1) })),
    swap: () => wire((numbers) => numbers.map((value) => -value)),
    separate: () => askPaused({ do: "separate" }),
    neuron: (button) =>
      ask({ do: "look", neuron: [placeIn(".fnn-layers fieldset", button), [...button.parentElement.children].indexOf(button)] }),
    model: () => ask({ do: "download", what: "model" }),
    script: () => ask({ do: "download", what: "script" }),
    add: () => ask(typedPoint()),
    change: () => withRow(typedPoint()),
    remove: () => withRow({ do: "remove" }),
  };
  const onChange = {
    table: ({ value }) => askPaused({ do: "open", table: value }),
    against: ({ selectedIndex }) => askPaused({ do: "open", table: state.table, against_rest: selectedIndex - 1 }),
    upload,
    hidden: ({ value }) => configure(({ hidden, rules }) => {
      const widths = value.split(/[\s,;]+/).filter(Boolean);
      return { hidden: widths, rules: !widths.length === !hidden.length ? rules : [] };
    }),
    activation: setting("activation", String),
    optimizer: setting("optimizer", String),
    batch_size: setting("batch_size", Number),
    seed: setting("seed", Number),
    rule: (select) => {
      const name = select.value;
      return configure(({ rules }) => ({ rules: rules.with(racerOf(select), name) }));
    },
    rate: (input) => ask({ do: "rate", racer: racerOf(input), rate: input.valueAsNumber }),
    weight: (input) => wire((numbers) => numbers.with(placeIn(".fnn-weights label", input), input.valueAsNumber)),
    racer: ({ selectedIndex }) => ask({ do: "look", racer: selectedIndex }),
    frozen: (box) => ask({ do: "freeze", layer: placeIn(".fnn-layers fieldset", box), is_frozen: box.checked }),
    moment: ({ valueAsNumber }) => askPaused({ do: "rewind", moment: valueAsNumber }, "rewind"),
    row: ({ valueAsNumber }) => choose(valueAsNumber),
  };

  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button && state) onClick[button.name](button);
  });
  root.addEventListener("input", ({ target }) => {
    if (target.name in onChange) target.dataset.isEdited = "true";
    if (target.name === "moment") onChange.moment(target);
  });
  root.addEventListener("change", async ({ target }) => {
    if (target.type === "radio") root.dataset.tool = target.value;
    if (!(state && target.name in onChange)) return;
    await onChange[target.name](target);
    delete target.dataset.isEdited;
    draw();
  });
  root.addEventListener("keydown", (event) => event.stopPropagation()); // A notebook has its own keys.
  // A page may hold several playgrounds, whose tools must not form one group.
  const group = `tool-${Math.random()}`;
  root.querySelectorAll(".fnn-tools input").forEach((radio) => (radio.name = group));
  listenToPointer(root, { current: () => state, ask: (request, key) => (request.do === "wire" ? askPaused : ask)(request, key), choose, newPoint });
  ask({ do: "look" });
}
