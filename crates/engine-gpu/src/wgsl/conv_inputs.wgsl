// For each input pixel: gradient[channel, sample] = Σ weights[·, channel, tap] · output gradient[·, output pixel, sample].
// k runs over blocks of output channels, and then over only those output pixels whose windows cover this one.

// The output pixel of `k`, and the tap by which it sees `pixel`.
fn window_of(pixel: u32, k: u32) -> vec2u {
    let y = pixel / IN_COLUMNS;
    let x = pixel % IN_COLUMNS;
    let columns = covering(x, OUT_COLUMNS);
    let row = covering(y, OUT_ROWS).x + k / OUT_BLOCKS / columns.y;
    let column = columns.x + k / OUT_BLOCKS % columns.y;
    return vec2u(row * OUT_COLUMNS + column, (y + PADDING - row * STRIDE) * WINDOW + x + PADDING - column * STRIDE);
}

// One weight of each of four output channels.
fn weight_column(block: u32, weight: u32) -> vec4f {
    let at = channels_of(block) * ROW_SIZE + weight / 4u;
    let lane = weight % 4u;
    return vec4f(#rows[at.x][lane], #rows[at.y][lane], #rows[at.z][lane], #rows[at.w][lane]);
}

fn left_inputs(pixel: u32, row: u32, k: u32) -> mat4x4f {
    let block = k % OUT_BLOCKS;
    if TAPS == 1u {
        return transpose(weights_block(block, row));
    }
    let weight = min(4u * row + LANES, vec4u(IN_CHANNELS - 1u)) * TAPS + window_of(pixel, k).y;
    return mat4x4f(weight_column(block, weight.x), weight_column(block, weight.y), weight_column(block, weight.z), weight_column(block, weight.w));
}

fn right_inputs(pixel: u32, k: u32, quad: u32) -> mat4x4f {
    return gradient_block(k % OUT_BLOCKS, window_of(pixel, k).x, quad);
}

fn store_inputs(pixel: u32, row: u32, quad: u32, block: mat4x4f) {
    var rest = block;
    for (var channel = 4u * row; channel < min(4u * row + 4u, IN_CHANNELS); channel++) {
        pass_back(channel * IN_AREA + pixel, quad, rest[0]);
        rest = mat4x4f(rest[1], rest[2], rest[3], rest[3]);
    }
}

// The two gradients do not depend on each other, so they fill the GPU together.
@compute @workgroup_size(PRODUCT_THREADS)
fn both_gradients(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    if unfolded(id) < WEIGHTS_GROUPS {
        sum_weights(unfolded(id), thread);
    } else {
        let group = unfolded(id) - WEIGHTS_GROUPS;
        let pixel = group % IN_AREA;
        let depth = covering(pixel / IN_COLUMNS, OUT_ROWS).y * covering(pixel % IN_COLUMNS, OUT_COLUMNS).y * OUT_BLOCKS;
        multiply_inputs(group / IN_AREA, thread, pixel, (IN_CHANNELS + 3u) / 4u, control.quads, 0u, depth);
    }
}

