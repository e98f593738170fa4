// The slice's images as the net's input. A thread takes one word of four pixels from each sample of a quad.
//
// `pixels` has the input for each channel and byte, as bits; then the images, each from the start of a word.
// `order` has two words for each sample: its image's position, and its label.

const WORDS = (OUT_SIZE + 3u) / 4u;

fn word_of(sample: u32, word: u32) -> u32 {
    let position = #order[2u * (control.listed + min(sample, control.samples - 1u))];
    return #pixels[256u * OUT_CHANNELS + position * WORDS + word];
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
        let feature = 4u * word + byte;
        if OUT_SIZE % 4u == 0u || feature < OUT_SIZE {
            let at = ((words >> vec4u(8u * byte)) & vec4u(255u)) + feature / OUT_AREA * 256u;
            finish(feature, quad, bitcast<vec4f>(vec4u(#pixels[at.x], #pixels[at.y], #pixels[at.z], #pixels[at.w])));
        }
    }
}
