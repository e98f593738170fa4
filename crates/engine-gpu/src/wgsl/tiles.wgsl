// The shared memory of `product.wgsl`.

// A block's vectors lie in four planes, so that neighbouring threads use different banks.
var<workgroup> tiles: array<vec4f, 4u * SHARED_BLOCKS>;

fn share(slot: u32, block: mat4x4f) {
    tiles[slot] = block[0];
    tiles[slot + SHARED_BLOCKS] = block[1];
    tiles[slot + 2u * SHARED_BLOCKS] = block[2];
    tiles[slot + 3u * SHARED_BLOCKS] = block[3];
}

fn shared_block(slot: u32) -> mat4x4f {
    return mat4x4f(tiles[slot], tiles[slot + SHARED_BLOCKS], tiles[slot + 2u * SHARED_BLOCKS], tiles[slot + 3u * SHARED_BLOCKS]);
}
