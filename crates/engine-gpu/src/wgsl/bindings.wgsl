// What every kernel can reach. `layout.rs` says what lies where.

struct Control {
    // Of this slice.
    samples: u32,
    quads: u32,
    // The batch's samples before this slice.
    first: u32,
    // The batch's samples in all; 0 in evaluation.
    batch: u32,
    step: u32,
    // Where `order` lists this slice's samples.
    listed: u32,
    slot: u32,
    rate: f32,
    // Adam's 1 / (1 − βᵗ), and AdamW's 1 − rate · decay.
    unbias_1: f32,
    unbias_2: f32,
    shrink: f32,
    // Where this piece starts, of a dispatch that is too long for one submission.
    first_group: u32,
}

@group(0) @binding(0) var<uniform> control: Control;
// The input for each of the 256 bytes, as bits; then the images, four pixels to a word.
@group(0) @binding(1) var<storage, read> pixels: array<u32>;
// For each sample, its image's position times 256, plus its label.
@group(0) @binding(2) var<storage, read> order: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<vec4f>;
// On the way forward, the derivative of a stage's pointwise layers. On the way back, the gradient before them.
@group(0) @binding(4) var<storage, read_write> value_gradients: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> parameters: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> state_1: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> state_2: array<vec4f>;

const LANES = vec4u(0u, 1u, 2u, 3u);

// A grid's side is limited, so a long one is folded. Its last row may have workgroups to spare.
fn unfolded(id: vec3u) -> u32 {
    return control.first_group + id.x + 32768u * id.y;
}

// The last quad of a slice may have lanes to spare. Their gradient is always zero.
fn is_sample(quad: u32) -> vec4<bool> {
    return 4u * quad + LANES < vec4u(control.samples);
}

