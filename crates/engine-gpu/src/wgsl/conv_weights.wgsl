// gradient[channel, weight] = Σ over pixels and samples of output gradient[channel, ·] · patch[weight, ·], in PARTS sums.

fn left_weights(part: u32, row: u32, k: u32) -> mat4x4f {
    return gradient_block(row, k / control.quads, k % control.quads);
}

fn right_weights(part: u32, k: u32, column: u32) -> mat4x4f {
    return transpose(patch_block(k / control.quads, column, k % control.quads));
}

fn store_weights(part: u32, row: u32, column: u32, block: mat4x4f) {
    var rest = block;
    for (var channel = 4u * row; channel < min(4u * row + 4u, OUT_CHANNELS); channel++) {
        let at = (part * OUT_CHANNELS + channel) * ROW_SIZE + column;
        if control.first > 0u {
            rest[0] += #row_gradients[at];
        }
        #row_gradients[at] = rest[0];
        rest = mat4x4f(rest[1], rest[2], rest[3], rest[3]);
    }
}

fn sum_weights(group: u32, thread: u32) {
    let depth = OUT_AREA * control.quads;
    let each = (depth + PARTS - 1u) / PARTS;
    let part = group % PARTS;
    multiply_weights(group / PARTS, thread, part, OUT_BLOCKS, ROW_SIZE, part * each, min((part + 1u) * each, depth));
}

@compute @workgroup_size(PRODUCT_THREADS)
fn weights_gradient(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    sum_weights(unfolded(id), thread);
}
