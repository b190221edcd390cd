
// The page asks for each chunk of steps, since Colab drops what a kernel sends by itself.
export default {
  render({ model, el }) {
    const waiting = new Map();
    const receive = ({ id, reply }) => (waiting.get(id)?.(reply), waiting.delete(id));
    model.on("msg:custom", receive);
    startPlayground(el, (request) => new Promise((resolve) => {
      const id = Math.random().toString(36);
      waiting.set(id, resolve);
      model.send({ id, request });
    }));
    return () => model.off("msg:custom", receive);
  },
};
