// The optimizer, for all layers of a bank at once. Each rule gives the new weights.

// A layer's rows start at `first`. Their gradient is the sum of `parts` copies, which lie end to end from `gradients` on.
struct Layer {
    first: u32,
    size: u32,
    gradients: u32,
    parts: u32,
}

fn descent(index: u32, w: vec4f, g: vec4f) -> vec4f {
    return w - control.rate * g;
}

fn momentum(index: u32, w: vec4f, g: vec4f) -> vec4f {
    let m = KEEP_1 * #state_1[index] + g;
    #state_1[index] = m;
    return w - control.rate * m;
}

fn nesterov(index: u32, w: vec4f, g: vec4f) -> vec4f {
    let m = KEEP_1 * #state_1[index] + g;
    #state_1[index] = m;
    return w - control.rate * (g + KEEP_1 * m);
}

fn adam(index: u32, w: vec4f, g: vec4f) -> vec4f {
    let m = KEEP_1 * #state_1[index] + TAKE_1 * g;
    let v = KEEP_2 * #state_2[index] + TAKE_2 * g * g;
    #state_1[index] = m;
    #state_2[index] = v;
    return w * control.shrink - control.rate * (m * control.unbias_1) / (sqrt(v * control.unbias_2) + EPS);
}

fn adadelta(index: u32, w: vec4f, g: vec4f) -> vec4f {
    let v = KEEP_1 * #state_1[index] + TAKE_1 * g * g;
    let d = g * sqrt((#state_2[index] + EPS) / (v + EPS));
    #state_1[index] = v;
    #state_2[index] = KEEP_1 * #state_2[index] + TAKE_1 * d * d;
    return w - control.rate * d;
}

@compute @workgroup_size(THREADS)
fn update(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = unfolded(id) * THREADS + thread;
    if index >= TRAINED {
        return;
    }
    var layer: Layer;
// LAYERS
    // Layers are aligned, so there are gaps between them.
    let within = index - layer.first;
    if within >= layer.size {
        return;
    }
    var gradient = vec4f(0.0);
    for (var part = 0u; part < layer.parts; part++) {
        gradient += #row_gradients[layer.gradients + part * layer.size + within];
    }
    let weights = #rows[index];
    #rows[index] = RULE(index, weights, gradient + DECAY * weights);
}
