// What the three products of a convolution or linear layer share. No patch matrix is ever stored.

const TAPS = WINDOW * WINDOW;
const FAN_IN = IN_CHANNELS * TAPS;
const OUT_BLOCKS = (OUT_CHANNELS + 3u) / 4u;

// Four output channels from `4 · block` on. Past the last channel it repeats the last.
fn channels_of(block: u32) -> vec4u {
    return min(4u * block + LANES, vec4u(OUT_CHANNELS - 1u));
}

// Those channels' rows, each with four weights from `4 · k` on.
fn weights_block(block: u32, k: u32) -> mat4x4f {
    let at = channels_of(block) * ROW_SIZE + k;
    return mat4x4f(#rows[at.x], #rows[at.y], #rows[at.z], #rows[at.w]);
}

// The gradients of those channels at a pixel, or zero past the last channel.
fn gradient_block(block: u32, pixel: u32, quad: u32) -> mat4x4f {
    let at = (channels_of(block) * OUT_AREA + pixel) * control.quads + quad;
    let is_channel = 4u * block + LANES < vec4u(OUT_CHANNELS);
    let zero = vec4f(0.0);
    return mat4x4f(
        #gradient[at.x],
        select(zero, #gradient[at.y], is_channel.y),
        select(zero, #gradient[at.z], is_channel.z),
        select(zero, #gradient[at.w], is_channel.w),
    );
}

// What four weights from `4 · k` on multiply at an output pixel: inputs, then 1 for any bias, then zeros.
fn patch_block(pixel: u32, k: u32, quad: u32) -> mat4x4f {
    let weight = 4u * k + LANES;
    // A position in the padding before the image wraps around to a large one.
    let y = pixel / OUT_COLUMNS * STRIDE + weight % TAPS / WINDOW - PADDING;
    let x = pixel % OUT_COLUMNS * STRIDE + weight % WINDOW - PADDING;
    let is_input = (weight < vec4u(FAN_IN)) & (y < vec4u(IN_ROWS)) & (x < vec4u(IN_COLUMNS));
    let at = select(vec4u(0u), weight / TAPS * IN_AREA + y * IN_COLUMNS + x, is_input) * control.quads + quad;
    let other = vec4f(weight == vec4u(FAN_IN)) * f32(HAS_BIAS);
    return mat4x4f(
        select(other.xxxx, #input[at.x], is_input.x),
        select(other.yyyy, #input[at.y], is_input.y),
        select(other.zzzz, #input[at.z], is_input.z),
        select(other.wwww, #input[at.w], is_input.w),
    );
}

