// A Web Worker that trains a spec like `lenet` in jax-js on WebGPU, and posts events as a lane's worker does.
//
// jax-js gets every advantage: the whole step is under `jit`, and each step's images, one-hot labels and dropout keys
// are on the device before the clock starts, where a lane gathers its batches on the clock.
import { blockUntilReady, defaultDevice, init, jit, lax, nn, numpy as np, random, tree, valueAndGrad } from "/jax/index.js";

const SIDE = 28;
const CLASSES = 10;

const emit = (event) => postMessage(JSON.stringify(event));

/** For each layer, its weights and biases, if any, drawn from the spec's range. */
function initialParameters({ layers, seed = 0 }) {
  let [channels, side, draws] = [1, SIDE, 0];
  const drawn = (shape) => {
    const bound = 1 / Math.sqrt(shape.slice(1).reduce((a, b) => a * b));
    channels = shape[0];
    return [shape, [channels]].map((each) => random.uniform(random.key(seed + draws++), each, { minval: -bound, maxval: bound }));
  };
  return layers.map(({ type, kernel, size, ...layer }) => {
    if (type === "conv2d") side -= kernel - 1;
    if (type === "max_pool") side = Math.floor(side / size);
    if (type === "flatten") channels *= side * side;
    if (type === "conv2d") return drawn([layer.channels, channels, kernel, kernel]);
    return type === "linear" ? drawn([layer.units, channels]) : [];
  });
}

function applyLayer(layer, x, [weights, biases], [key]) {
  const dropped = (shape) => x.mul(random.bernoulli(key, 1 - layer.p, shape).astype(np.float32).mul(1 / (1 - layer.p)));
  const window = [layer.size, layer.size];
  switch (layer.type) {
    case "conv2d":
      return lax.conv(x, weights, [1, 1], "VALID").add(biases.reshape([-1, 1, 1]));
    case "linear":
      return np.dot(x, weights.transpose()).add(biases);
    case "max_pool":
      return lax.reduceWindow(x, np.max, window, window);
    case "relu":
      return nn.relu(x);
    case "flatten":
      return x.reshape([x.shape[0], -1]);
    case "dropout":
      return dropped(x.shape);
    case "dropout2d":
      return dropped([...x.shape.slice(0, 2), 1, 1]);
    default:
      throw new Error(`The jax-js peer has no layer ${layer.type}.`);
  }
}

function compileStep({ layers, optimizer: { lr, momentum } }) {
  const lossOf = (parameters, { images, labels, keys }) => {
    const logits = layers.reduce((x, layer, index) => applyLayer(layer, x, parameters[index], keys[index]), images);
    return nn.logSoftmax(logits).mul(labels).sum().mul(-1 / labels.shape[0]);
  };
  return jit((state, batch) => {
    const [loss, gradients] = valueAndGrad(lossOf)(tree.ref(state.parameters), batch);
    const velocity = tree.map((m, g) => m.mul(momentum).add(g), state.velocity, gradients);
    const parameters = tree.map((w, m) => w.sub(m.ref.mul(lr)), state.parameters, velocity);
    return [loss, { parameters, velocity }];
  });
}

function uploadBatches({ layers, batch_size: size, data: { mean = 0.1307, std = 0.3081 } }, pixels, labels) {
  const area = SIDE * SIDE;
  return Array.from({ length: labels.length / size }, (_, step) => {
    const images = Float32Array.from(pixels.subarray(step * size * area, (step + 1) * size * area), (byte) => (byte / 255 - mean) / std);
    const oneHot = new Float32Array(size * CLASSES);
    labels.subarray(step * size, (step + 1) * size).forEach((label, row) => (oneHot[row * CLASSES + label] = 1));
    return {
      images: np.array(images, { shape: [size, 1, SIDE, SIDE] }),
      labels: np.array(oneHot, { shape: [size, CLASSES] }),
      keys: layers.map(({ type }, index) => (type.startsWith("dropout") ? [np.array(Uint32Array.of(index, step))] : [])),
    };
  });
}

async function train({ spec, pixels, labels }) {
  if (!(await init("webgpu")).includes("webgpu")) throw new Error("jax-js found no WebGPU adapter.");
  defaultDevice("webgpu");
  const step = compileStep(spec);
  const batches = uploadBatches(spec, pixels, labels);
  const parameters = initialParameters(spec);
  let state = { parameters, velocity: tree.map((w) => np.array(new Float32Array(w.size), { shape: w.shape }), parameters) };
  // The same batch under the same masks, so that a few steps' progress is not lost in the noise of dropout.
  const firstBatchLoss = async () => {
    const [loss, unused] = step(tree.ref(state), tree.ref(batches[0]));
    const value = await loss.jsAsync();
    tree.dispose(unused);
    return value;
  };
  await blockUntilReady(state);
  const before = await firstBatchLoss();

  emit({ type: "started", total_steps: batches.length });
  const began = performance.now();
  let loss, inFlight;
  for (const batch of batches) {
    [loss, state] = step(state, tree.ref(batch));
    // jax-js submits nothing until asked, and is slower when asked less often. This reads no bytes, and only the
    // step before is awaited, so the device always has work.
    const submitted = loss.blockUntilReady();
    await inFlight;
    inFlight = submitted;
  }
  await inFlight;
  const train_seconds = (performance.now() - began) / 1000;
  emit({ type: "progress" });

  const after = await firstBatchLoss();
  if (!(after < before)) throw new Error(`jax-js did not learn: its loss went from ${before} to ${after}.`);
  emit({ type: "finished", samples: labels.length, train_seconds, before, after });
}

self.onmessage = ({ data }) => train(data).catch((error) => postMessage({ failure: error.stack }));
