// The device lab's figures, worked out from a page's events.

/** The points of a lane's latest experiment. */
export function measurements(runs, lane) {
  const isItsStart = ({ type, device }) => type === "started" && `${device.host === "browser" ? "browser" : "agent"}/${device.id}` === lane;
  return runs.findLast((events) => events.some(isItsStart))?.filter(({ type }) => type === "measured") ?? [];
}

/** The sides that both lanes got to. */
export function commonSides(gpu, cpu) {
  return gpu.map(({ size }) => size).filter((side) => cpu.some(({ size }) => size === side));
}

/** The side from which the GPU's `figure` stays over the CPU's speed, if there is one. */
export function overtakesAt(gpu, cpu, figure) {
  const at = (points, side) => points.find(({ size }) => size === side);
  const isAhead = (side) => at(gpu, side)[figure] > at(cpu, side).gflops;
  return commonSides(gpu, cpu).find((_, index, sides) => sides.slice(index).every(isAhead));
}
