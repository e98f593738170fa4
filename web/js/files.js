// Files and text on their way into and out of the page.

/** A browser takes minutes to list a dropped folder of more files than this. */
const MOST_FILES = 200_000;

const COPIED_STYLES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "vector-effect", "font-size", "font-family", "text-anchor", "dominant-baseline", "opacity"];

/**
 * @param {string} name
 * @param {Blob} blob
 */
export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} text */
export async function copyText(text) {
  if (await navigator.clipboard?.writeText(text).then(() => true, () => false)) return;
  // A page on plain http has no clipboard of the newer kind.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) throw new Error("the browser would not let the page use the clipboard");
}

/**
 * The files of a drop, with those in its folders, or of a file input's change. Call it while the event lasts.
 * @param {Event} event
 * @returns {Promise<{name: string, blob: Blob}[]>}
 */
export async function filesOf({ dataTransfer, target }) {
  const entries = [...(dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry?.()).filter(Boolean);
  const loose = entries.length ? [] : [...(dataTransfer ?? target).files];
  const files = loose.map((blob) => ({ name: blob.webkitRelativePath || blob.name, blob }));
  // So that choosing the same file again is a change.
  if (!dataTransfer) target.value = "";
  const promised = (object, method) => new Promise((resolve, reject) => object[method](resolve, reject));
  // A folder's entries are opened together, since each takes a round trip to the browser's main process.
  const take = async (some) => {
    const own = some.filter(({ isFile }) => isFile).map(async (entry) => ({ name: entry.fullPath.slice(1), blob: await promised(entry, "file") }));
    files.push(...(await Promise.all(own)));
    if (files.length > MOST_FILES) throw new Error(`there are over ${MOST_FILES.toLocaleString("en")} files; put them in an archive, or use the command line`);
    for (const folder of some.filter(({ isDirectory, name }) => isDirectory && !name.startsWith("."))) {
      for (let reader = folder.createReader(), more; (more = await promised(reader, "readEntries")).length; ) await take(more);
    }
  };
  await take(entries);
  return files.filter(({ name }) => !name.includes("/.")).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/**
 * The largest part of a picture's middle that has these proportions, scaled to them.
 * @param {Blob | HTMLVideoElement} blob
 * @param {number} rows
 * @param {number} columns
 * @returns {Promise<Uint8ClampedArray>} Red, green, blue and alpha.
 */
export async function pixelsOf(blob, rows, columns) {
  const whole = await createImageBitmap(blob);
  const scale = Math.max(columns / whole.width, rows / whole.height);
  const [width, height] = [scale * whole.width, scale * whole.height];
  const pen = Object.assign(document.createElement("canvas"), { width: columns, height: rows }).getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(whole, (columns - width) / 2, (rows - height) / 2, width, height);
  whole.close();
  return pen.getImageData(0, 0, columns, rows).data;
}

/**
 * Splits a race file, so that each lane can be read in a task of its own.
 * @param {Blob} blob
 * @returns {Promise<() => string | undefined>} Gives the file without its lanes, and then each lane, as JSON.
 */
export async function splitRace(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  const race = JSON.parse(new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]]).decode(bytes));
  const parts = [{ ...race, lanes: [] }, ...(Array.isArray(race?.lanes) ? race.lanes : [])];
  return () => JSON.stringify(parts.shift());
}

/** A picture of an SVG element as the stylesheet shows it, with room for what overflows. */
async function picture(svg, margin) {
  const copy = svg.cloneNode(true);
  const [originals, copies] = [svg, copy].map((root) => root.querySelectorAll("*"));
  originals.forEach((original, index) => {
    const style = getComputedStyle(original);
    COPIED_STYLES.forEach((name) => copies[index].setAttribute(name, style.getPropertyValue(name)));
    copies[index].setAttribute("overflow", "visible");
  });
  const { width, height } = svg.getBoundingClientRect();
  Object.entries({ x: margin, y: margin, width, height, overflow: "visible" }).forEach((pair) => copy.setAttribute(...pair));
  const text = `<svg xmlns="http://www.w3.org/2000/svg" width="${width + 2 * margin}" height="${height + 2 * margin}">${new XMLSerializer().serializeToString(copy)}</svg>`;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(new Blob([text], { type: "image/svg+xml" })) });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

/**
 * Saves a chart as a PNG, with its title and the legend.
 * @param {string} id Of its figure.
 */
export async function saveChart(id) {
  const [MARGIN, LINE, SCALE] = [52, 22, 2];
  const figure = document.getElementById(id);
  const entries = [...figure.closest(".card").querySelectorAll(".legend li")];
  const [plot, ...swatches] = await Promise.all([picture(figure.querySelector(".plot"), MARGIN), ...entries.map((entry) => picture(entry.querySelector("svg"), 0))]);
  const canvas = Object.assign(document.createElement("canvas"), { width: SCALE * plot.width, height: SCALE * (plot.height + LINE * entries.length + 8) });
  const [pen, style] = [canvas.getContext("2d"), getComputedStyle(figure.closest(".card"))];
  pen.fillStyle = style.backgroundColor;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(SCALE, SCALE);
  pen.drawImage(plot, 0, 0);
  Object.assign(pen, { fillStyle: style.color, font: `14px ${style.fontFamily}` });
  pen.fillText(figure.querySelector(".plot").getAttribute("aria-label"), 12, 26, plot.width - 24);
  entries.forEach((entry, index) => {
    pen.drawImage(swatches[index], MARGIN, plot.height + LINE * index - 10);
    pen.fillText(entry.textContent, MARGIN + 36, plot.height + LINE * index, plot.width - MARGIN - 48);
  });
  saveFile(`${id}.png`, await new Promise((resolve) => canvas.toBlob(resolve)));
}
