// Everything on the page that a reader could not see whole, as measured by the browser.
const [least, lettering] = arguments;
const faults = [];
const fault = (what, element) => faults.push(`${what}: ${element.outerHTML.slice(0, 120)}`);

const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
function behind(element) {
  if (!element) return [255, 255, 255];
  const [r, g, b, alpha = 1] = channels(getComputedStyle(element).backgroundColor);
  return behind(element.parentElement).map((under, k) => alpha * [r, g, b][k] + (1 - alpha) * under);
}
function luminance(colour) {
  const [r, g, b] = colour.map((v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}

for (const element of document.querySelectorAll("main, main :not(svg *, option)")) {
  if (element.matches("details:not([open])")) fault("folded", element);
  if (!element.checkVisibility()) continue;
  const box = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  if (box.left < -1 || box.right > document.documentElement.clientWidth + 1) fault("off the page", element);
  if (element.clientWidth && element.scrollWidth > element.clientWidth + 1) fault("cut", element);
  if (element.matches("img")) {
    const scale = Math.min(box.width / element.naturalWidth, box.height / element.naturalHeight);
    if (scale * lettering < least) fault("small lettering", element);
  }
  for (const node of element.childNodes) {
    if (node.nodeType !== Node.TEXT_NODE || !node.data.trim()) continue;
    if (parseFloat(style.fontSize) < least) fault("small", element);
    const contrast = luminance(channels(style.color)) / luminance(behind(element));
    if (Math.max(contrast, 1 / contrast) < 4.5) fault("faint", element);
    for (const word of node.data.matchAll(/(?<!\S)[A-Za-z]{2,20}(?!\S)/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const pieces = [...range.getClientRects()].filter((piece) => piece.width && piece.height);
      if (pieces.length > 1) fault(`"${word[0]}" is broken`, element);
    }
  }
}
return faults;
