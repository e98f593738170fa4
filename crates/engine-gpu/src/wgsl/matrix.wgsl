// The device lab's product of plain matrices, whose rows have SIDE vectors. `lefts` and `results` are a band of rows.

@group(0) @binding(0) var<storage, read> lefts: array<vec4f>;
@group(0) @binding(1) var<storage, read> rights: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> results: array<vec4f>;

fn left_plain(copy: u32, row: u32, k: u32) -> mat4x4f {
    let at = min(4u * row * SIDE, arrayLength(&lefts) - 4u * SIDE) + k;
    return mat4x4f(lefts[at], lefts[at + SIDE], lefts[at + 2u * SIDE], lefts[at + 3u * SIDE]);
}

fn right_plain(copy: u32, k: u32, column: u32) -> mat4x4f {
    let at = 4u * k * SIDE + column;
    return mat4x4f(rights[at], rights[at + SIDE], rights[at + 2u * SIDE], rights[at + 3u * SIDE]);
}

fn store_plain(copy: u32, row: u32, column: u32, block: mat4x4f) {
    let at = 4u * row * SIDE + column;
    // The last band may be short.
    if at < arrayLength(&results) {
        results[at] = block[0];
        results[at + SIDE] = block[1];
        results[at + 2u * SIDE] = block[2];
        results[at + 3u * SIDE] = block[3];
    }
}

@compute @workgroup_size(PRODUCT_THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    multiply_plain(id.x + ROW_GROUPS_plain * id.y, thread, 0u, BAND, SIDE, 0u, SIDE);
}
