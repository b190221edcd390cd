// Requests go one at a time and in order, and steps are asked for between them.

const FRAME = 1000 / 30; // In milliseconds.
const LONGEST_CHUNK = 80; // So that a slow rule still lets the page respond.

function conversation(send, { onReply, onMessage, onPlaying, speed, isShown }) {
  const queue = [];
  let [isBusy, isPlaying, most] = [false, false, 1];

  async function work() {
    for (isBusy = true; queue.length; ) {
      const { make, resolve } = queue.shift();
      const request = make();
      let isSlow = false;
      const timer = setTimeout(() => ((isSlow = true), onMessage("Working…")), 600);
      const reply = await send(request).catch(() => ({ error: "The playground does not answer. Is it still running?" }));
      clearTimeout(timer);
      // A refusal stays in sight while steps go on.
      if (reply.error || isSlow || request.do !== "advance") onMessage(reply.error ?? "");
      onReply(reply);
      resolve(reply);
    }
    isBusy = false;
  }

  // `request` may be a function, to be made from the newest reply. Of the waiting ones with one
  // `key`, such as the moves of a drag, only the last is sent.
  function ask(request, key) {
    const make = typeof request === "function" ? request : () => request;
    return new Promise((resolve) => {
      if (key && queue.at(-1)?.key === key) queue.pop().resolve({});
      queue.push({ make, key, resolve });
      if (!isBusy) work();
    });
  }

  async function play() {
    const own = (isPlaying = {});
    onPlaying(true);
    while (isPlaying === own && isShown()) {
      const began = performance.now();
      const steps = Math.min(most, Math.ceil((speed() * FRAME) / 1000 - 1e-6));
      if ((await ask({ do: "advance", steps })).error) return pause();
      const taken = performance.now() - began;
      most = Math.min(MOST_STEPS, Math.ceil(steps * Math.min(2, LONGEST_CHUNK / taken)));
      await new Promise((resolve) => setTimeout(resolve, Math.max(FRAME, (1000 * steps) / speed()) - taken));
    }
  }

  function pause() {
    isPlaying = false;
    onPlaying(false);
  }

  return { ask, pause, toggle: () => (isPlaying ? pause() : play()) };
}
