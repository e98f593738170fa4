// Markdown tables, in the style of ../tables.py.

export function printTable(caption, columns, rows) {
  const lines = [columns, columns.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n${caption}\n\n${lines.join("\n")}`);
}

export function median(values) {
  const ordered = values.toSorted((a, b) => a - b);
  return (ordered[(ordered.length - 1) >> 1] + ordered[ordered.length >> 1]) / 2;
}

export function number(value, digits = 0) {
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** The median, and the range where there is more than one value. */
export function spread(values, digits = 0, unit = "") {
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((each) => number(each, digits));
  return values.length > 1 ? `${middle}${unit} (${least} to ${most})` : `${middle}${unit}`;
}

export function medians(rounds) {
  return `the median (and range) of ${rounds} round${rounds === 1 ? "" : "s"}`;
}

/** The largest of some counts of bytes, any of which may be unknown. */
export function peak(counts) {
  return counts.every(Number.isFinite) ? `${number(Math.max(...counts) / 1e6)} MB` : "not measured";
}

export function verdict(target, met) {
  return `${target}: ${met ? "met" : "missed"}`;
}
