// Batch norm. Each channel is cut into PARTS workgroups: one kernel sums each part, and the next joins the sums.
// If a channel is one part, the second kernel does both.
// A channel's values are contiguous, so an item counts its quads across all pixels.

struct Part {
    channel: u32,
    index: u32,
    // Items, counted from the tensor's start.
    first: u32,
    end: u32,
}

fn part_of(group: u32) -> Part {
    let items = OUT_AREA * control.quads;
    let each = (items + PARTS - 1u) / PARTS;
    let start = group / PARTS * items;
    let index = group % PARTS;
    return Part(group / PARTS, index, start + min(index * each, items), start + min((index + 1u) * each, items));
}

fn masked(item: u32, value: vec4f) -> vec4f {
    return select(vec4f(0.0), value, is_sample(item % control.quads));
}

fn values_in_a_channel() -> f32 {
    return f32(OUT_AREA * control.samples);
}

// Notes the part's count, mean, and squares about that mean, which loses nothing when the mean is large.
fn noted(part: Part, thread: u32) -> vec4f {
    var own = vec2f(0.0);
    for (var item = part.first + thread; item < part.end; item += THREADS) {
        own += vec2f(across(masked(item, vec4f(1.0))), across(masked(item, #input[item])));
    }
    let sums = reduce(thread, own);
    let mean = sums.y / max(sums.x, 1.0);
    var squares = 0.0;
    for (var item = part.first + thread; item < part.end; item += THREADS) {
        let distance = masked(item, #input[item] - mean);
        squares += dot(distance, distance);
    }
    let note = vec4f(sums.x, mean, reduce(thread, vec2f(squares, 0.0)).x, 0.0);
    if thread == 0u {
        #sums[2u * (part.channel * PARTS + part.index)] = note;
    }
    return note;
}

@compute @workgroup_size(THREADS)
fn measure(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let part = part_of(unfolded(id));
    if part.channel < OUT_CHANNELS {
        _ = noted(part, thread);
    }
}

// The batch's mean and biased variance.
fn batch_statistics(channel: u32) -> vec2f {
    var mean = 0.0;
    for (var part = channel * PARTS; part < (channel + 1u) * PARTS; part++) {
        let note = #sums[2u * part];
        mean += note.x / values_in_a_channel() * note.y;
    }
    var squares = 0.0;
    for (var part = channel * PARTS; part < (channel + 1u) * PARTS; part++) {
        let note = #sums[2u * part];
        squares += note.z + note.x * (note.y - mean) * (note.y - mean);
    }
    return vec2f(mean, squares / values_in_a_channel());
}

fn normalised(item: u32, statistics: vec2f) -> vec4f {
    return (#input[item] - statistics.x) / sqrt(statistics.y + EPSILON);
}

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let part = part_of(unfolded(id));
    if part.channel >= OUT_CHANNELS {
        return;
    }
    var statistics: vec2f;
    if control.batch == 0u {
        statistics = #running[part.channel].xy;
    } else {
        if PARTS == 1u {
            let note = noted(part, thread);
            statistics = vec2f(note.y, note.z / values_in_a_channel());
        } else {
            statistics = batch_statistics(part.channel);
        }
        if part.index == 0u && thread == 0u {
            let unbiased = vec4f(statistics.x, statistics.y * values_in_a_channel() / (values_in_a_channel() - 1.0), 0.0, 0.0);
            #running[part.channel] += MOMENTUM * (unbiased - #running[part.channel]);
        }
    }
    let row = #rows[part.channel];
    for (var item = part.first + thread; item < part.end; item += THREADS) {
        finish(item / control.quads, item % control.quads, normalised(item, statistics) * row.x + row.y);
    }
}

// The part's Σ g·x̂ and Σ g, which are also its share of the scale's and the shift's gradients.
fn gradient_sums(part: Part, thread: u32) -> vec4f {
    let statistics = batch_statistics(part.channel);
    var own = vec2f(0.0);
    for (var item = part.first + thread; item < part.end; item += THREADS) {
        own += vec2f(dot(#gradient[item], normalised(item, statistics)), across(#gradient[item]));
    }
    return vec4f(reduce(thread, own), 0.0, 0.0);
}

@compute @workgroup_size(THREADS)
fn measure_gradient(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let part = part_of(unfolded(id));
    if part.channel >= OUT_CHANNELS {
        return;
    }
    let sums = gradient_sums(part, thread);
    if thread == 0u {
        #sums[2u * unfolded(id) + 1u] = sums;
    }
}

// dx = scale / σ · (g − mean(g) − x̂ · mean(g·x̂))
@compute @workgroup_size(THREADS)
fn backward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let part = part_of(unfolded(id));
    if part.channel >= OUT_CHANNELS {
        return;
    }
    var sums = vec4f(0.0);
    if PARTS == 1u {
        sums = gradient_sums(part, thread);
    } else {
        for (var other = part.channel * PARTS; other < (part.channel + 1u) * PARTS; other++) {
            sums += #sums[2u * other + 1u];
        }
    }
    if part.index == 0u && thread == 0u {
        #row_gradients[part.channel] = sums;
    }
    if !PASSES_BACK {
        return;
    }
    let statistics = batch_statistics(part.channel);
    let means = sums / values_in_a_channel();
    let gain = #rows[part.channel].x / sqrt(statistics.y + EPSILON);
    for (var item = part.first + thread; item < part.end; item += THREADS) {
        let gradient = gain * (#gradient[item] - means.y - normalised(item, statistics) * means.x);
        pass_back(item / control.quads, item % control.quads, masked(item, gradient));
    }
}
