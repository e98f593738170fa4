// For each output pixel: output[channel, sample] = Σ weights[channel, k] · patch[k, sample].

fn left_forward(pixel: u32, row: u32, k: u32) -> mat4x4f {
    return weights_block(row, k);
}

fn right_forward(pixel: u32, k: u32, quad: u32) -> mat4x4f {
    return patch_block(pixel, k, quad);
}

fn store_forward(pixel: u32, row: u32, quad: u32, block: mat4x4f) {
    var rest = block;
    for (var channel = 4u * row; channel < min(4u * row + 4u, OUT_CHANNELS); channel++) {
        finish(channel * OUT_AREA + pixel, quad, rest[0]);
        rest = mat4x4f(rest[1], rest[2], rest[3], rest[3]);
    }
}

@compute @workgroup_size(PRODUCT_THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = unfolded(id);
    multiply_forward(group / OUT_AREA, thread, group % OUT_AREA, OUT_BLOCKS, control.quads, 0u, ROW_SIZE);
}
