// What every kernel knows.
//
// A name that follows a hash sign is an operand: a tensor that `schedule.rs` gives the kernel, indexed from its start.
// `shader.rs` puts its binding and its offset in place of the name.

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
// Stands for any operand that the kernel was not given, in code that it never runs.
var<private> absent: array<vec4f, 1>;

const LANES = vec4u(0u, 1u, 2u, 3u);

// A grid's side is limited, so a long one is folded. Its last row may have workgroups to spare.
fn unfolded(id: vec3u) -> u32 {
    return control.first_group + id.x + 32768u * id.y;
}

// The last quad of a slice may have lanes to spare. Their gradient is always zero.
fn is_sample(quad: u32) -> vec4<bool> {
    return 4u * quad + LANES < vec4u(control.samples);
}

