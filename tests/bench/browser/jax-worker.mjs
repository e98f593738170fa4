// A Web Worker that trains a spec in jax-js on WebGPU, and posts events as a lane's worker does.
//
// jax-js gets every advantage: the whole step is under `jit`, its rate is a constant, and each step's images, targets
// and dropout keys are on the device before the clock starts, where a lane gathers its batches on the clock.
import { blockUntilReady, defaultDevice, init, jit, lax, nn, numpy as np, random, tree, valueAndGrad } from "/jax/index.js";

const EPSILON = 1e-5;
const NORM_MOMENTUM = 0.1;

const emit = (event) => postMessage(JSON.stringify(event));
// `np.zeros` and its like are lazy, and would be computed on the clock.
const filled = (shape, value) => np.array(new Float32Array(shape.reduce((a, b) => a * b)).fill(value), { shape });

/** The layers' parameters, drawn from the spec's range, and the running statistics of their batch norms, in order. */
function initialNet({ layers, seed = 0 }, imageShape) {
  const running = [];
  let draws = 0;
  const drawn = (shape, { bias = true }) => {
    const bound = 1 / Math.sqrt(shape.slice(1).reduce((a, b) => a * b));
    const shapes = bias ? [shape, [shape[0]]] : [shape];
    return shapes.map((each) => random.uniform(random.key(seed + draws++), each, { minval: -bound, maxval: bound }));
  };
  // `value` has the channels and the side of a layer's input, and is left with those of its output.
  const parametersOf = (layer, value) => {
    const { channels, side } = value;
    const slid = (size, stride) => Math.floor((side + 2 * (layer.padding ?? 0) - size) / stride) + 1;
    switch (layer.type) {
      case "conv2d":
        Object.assign(value, { channels: layer.channels, side: slid(layer.kernel, layer.stride ?? 1) });
        return drawn([layer.channels, channels, layer.kernel, layer.kernel], layer);
      case "linear":
        value.channels = layer.units;
        return drawn([layer.units, channels], layer);
      case "batch_norm":
        running.push(...[0, 1].map((start) => filled([channels, 1, 1], start)));
        return [1, 0].map((start) => filled([channels, 1, 1], start));
      case "residual": {
        const shortcut = chain(layer.shortcut ?? [], { ...value });
        return [chain(layer.layers, value), shortcut];
      }
      case "max_pool":
        value.side = slid(layer.size, layer.stride ?? layer.size);
        return [];
      case "global_avg_pool":
        value.side = 1;
        return [];
      case "flatten":
        Object.assign(value, { channels: channels * side * side, side: 1 });
        return [];
      default:
        return [];
    }
  };
  const chain = (list, value) => list.map((layer) => parametersOf(layer, value));
  return { parameters: chain(layers, { channels: imageShape[0], side: imageShape[1] }), running };
}

/** Adds the batch's mean and unbiased variance to `statistics`. */
function batchNorm(x, [scale, shift], statistics) {
  const count = x.size / x.shape[1];
  const channelMean = (values) => values.mean([0, 2, 3]).reshape([-1, 1, 1]);
  const mean = channelMean(x.ref);
  const centred = x.sub(mean.ref);
  const variance = channelMean(np.square(centred.ref));
  statistics.push(mean, variance.ref.mul(count / (count - 1)));
  return centred.mul(scale.div(np.sqrt(variance.add(EPSILON)))).add(shift);
}

/** `pass` has the dropout keys that are left, and the statistics so far. */
function applyLayer(layer, x, parameters, pass) {
  const [weights, biases] = parameters;
  const { size, stride = size ?? 1, padding = 0 } = layer;
  const border = [0, 1].map(() => [padding, padding]);
  const biased = (y, shape) => (biases ? y.add(biases.reshape(shape)) : y);
  const dropped = (shape) => x.mul(random.bernoulli(pass.keys.shift(), 1 - layer.p, shape).astype(np.float32).mul(1 / (1 - layer.p)));
  switch (layer.type) {
    case "conv2d":
      return biased(lax.conv(x, weights, [stride, stride], border), [-1, 1, 1]);
    case "linear":
      return biased(np.dot(x, weights.transpose()), [-1]);
    case "batch_norm":
      return batchNorm(x, parameters, pass.statistics);
    case "residual": {
      const shortcut = applyLayers(layer.shortcut ?? [], x.ref, parameters[1], pass);
      return applyLayers(layer.layers, x, parameters[0], pass).add(shortcut);
    }
    case "max_pool":
      // Zeros serve as the padding after a ReLU, which is where a ResNet has it.
      return lax.reduceWindow(padding ? np.pad(x, [[0, 0], [0, 0], ...border]) : x, np.max, [size, size], [stride, stride]);
    case "global_avg_pool":
      return x.mean([2, 3]);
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

function applyLayers(layers, input, parameters, pass) {
  return layers.reduce((x, layer, index) => applyLayer(layer, x, parameters[index], pass), input);
}

function compileStep({ layers, optimizer: { lr, momentum, nesterov, weight_decay: decay } }) {
  const lossOf = (parameters, { images, targets, keys }) => {
    const pass = { keys: [...keys], statistics: [] };
    const logits = applyLayers(layers, images, parameters, pass);
    return [nn.logSoftmax(logits).mul(targets).sum().mul(-1 / targets.shape[0]), pass.statistics];
  };
  return jit((state, batch) => {
    const [[loss, statistics], gradients] = valueAndGrad(lossOf, { hasAux: true })(tree.ref(state.parameters), batch);
    let change = decay ? tree.map((g, w) => g.add(w.ref.mul(decay)), gradients, state.parameters) : gradients;
    let { velocity } = state;
    if (momentum) {
      velocity = tree.map((m, g) => m.mul(momentum).add(nesterov ? g.ref : g), velocity, change);
      change = nesterov ? tree.map((g, m) => g.add(m.ref.mul(momentum)), change, velocity) : tree.ref(velocity);
    }
    const parameters = tree.map((w, g) => w.sub(g.mul(lr)), state.parameters, change);
    const running = tree.map((old, fresh) => old.mul(1 - NORM_MOMENTUM).add(fresh.mul(NORM_MOMENTUM)), state.running, statistics);
    return [loss, { parameters, velocity, running }];
  });
}

function uploadBatches({ layers, batch_size: size, label_smoothing: smoothing = 0, data }, { shape, classes, pixels, labels }) {
  const [area, values] = [shape[1] * shape[2], size * shape[0] * shape[1] * shape[2]];
  const ofChannel = (figure, index) => (Array.isArray(figure) ? figure[Math.floor(index / area) % shape[0]] : figure);
  const normalised = (byte, index) => (byte / 255 - ofChannel(data.mean ?? 0.1307, index)) / ofChannel(data.std ?? 0.3081, index);
  const dropouts = layers.filter(({ type }) => type.startsWith("dropout"));
  return Array.from({ length: labels.length / size }, (_, step) => {
    const targets = new Float32Array(size * classes).fill(smoothing / classes);
    labels.slice(step * size, (step + 1) * size).forEach((label, row) => (targets[row * classes + label] += 1 - smoothing));
    return {
      images: np.array(Float32Array.from(pixels.subarray(step * values, (step + 1) * values), normalised), { shape: [size, ...shape] }),
      targets: np.array(targets, { shape: [size, classes] }),
      keys: dropouts.map((_, index) => np.array(Uint32Array.of(index, step))),
    };
  });
}

async function train({ spec, set }) {
  if (!(await init("webgpu")).includes("webgpu")) throw new Error("jax-js found no WebGPU adapter.");
  defaultDevice("webgpu");
  const step = compileStep(spec);
  const batches = uploadBatches(spec, set);
  const net = initialNet(spec, set.shape);
  let state = { ...net, velocity: spec.optimizer.momentum ? tree.map((w) => filled(w.shape, 0), net.parameters) : [] };
  let loss, inFlight;
  // The warm-up takes the last batch. Its two losses then have the same masks, so that a few steps' progress shows.
  [loss, state] = step(state, tree.ref(batches.at(-1)));
  await blockUntilReady(state);
  const before = await loss.jsAsync();

  emit({ type: "started", total_steps: batches.length });
  const began = performance.now();
  for (const batch of batches) {
    [loss, state] = step(state, batch);
    // jax-js submits nothing until asked, and is slower when asked less often. This reads no bytes, and only the
    // step before is awaited, so the device always has work.
    const submitted = loss.blockUntilReady();
    await inFlight;
    inFlight = submitted;
  }
  await inFlight;
  await blockUntilReady(state);
  const train_seconds = (performance.now() - began) / 1000;
  emit({ type: "progress" });

  const after = await loss.jsAsync();
  if (!(after < before)) throw new Error(`jax-js did not learn: its loss went from ${before} to ${after}.`);
  emit({ type: "finished", samples: set.labels.length, train_seconds, before, after });
}

self.onmessage = ({ data }) => train(data).catch((error) => postMessage({ failure: error.stack }));
