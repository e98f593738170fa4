// The slice's images as the net's input. A thread takes one word of four pixels from each sample of a quad.

const WORDS = OUT_SIZE / 4u;

fn word_of(sample: u32, word: u32) -> u32 {
    return pixels[256u + (order[control.listed + min(sample, control.samples - 1u)] >> 8u) * WORDS + word];
}

@compute @workgroup_size(THREADS)
fn fetch(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    let word = item / control.quads;
    let quad = item % control.quads;
    if word >= WORDS {
        return;
    }
    let sample = 4u * quad;
    let words = vec4u(word_of(sample, word), word_of(sample + 1u, word), word_of(sample + 2u, word), word_of(sample + 3u, word));
    for (var byte = 0u; byte < 4u; byte++) {
        let grey = (words >> vec4u(8u * byte)) & vec4u(255u);
        finish(4u * word + byte, quad, bitcast<vec4f>(vec4u(pixels[grey.x], pixels[grey.y], pixels[grey.z], pixels[grey.w])));
    }
}
