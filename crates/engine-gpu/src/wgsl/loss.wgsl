// Softmax cross-entropy on the last stage's output, and its gradient: (softmax − one-hot) / batch.

fn label_of(sample: u32) -> u32 {
    return order[control.listed + min(sample, control.samples - 1u)] & 255u;
}

@compute @workgroup_size(THREADS)
fn loss(@builtin(local_invocation_index) thread: u32) {
    var losses = vec4f(0.0);
    for (var quad = thread; quad < control.quads; quad += THREADS) {
        let sample = 4u * quad;
        let labels = vec4u(label_of(sample), label_of(sample + 1u), label_of(sample + 2u), label_of(sample + 3u));
        var largest = values[output_at(0u, quad)];
        for (var digit = 1u; digit < OUT_SIZE; digit++) {
            largest = max(largest, values[output_at(digit, quad)]);
        }
        var sum = vec4f(0.0);
        for (var digit = 0u; digit < OUT_SIZE; digit++) {
            sum += exp(values[output_at(digit, quad)] - largest);
        }
        for (var digit = 0u; digit < OUT_SIZE; digit++) {
            let shifted = values[output_at(digit, quad)] - largest;
            let is_label = labels == vec4u(digit);
            losses += select(vec4f(0.0), log(sum) - shifted, is_label & is_sample(quad));
            let gradient = (exp(shifted) / sum - vec4f(is_label)) / f32(control.batch);
            pass_back(digit, quad, select(vec4f(0.0), gradient, is_sample(quad)));
        }
    }
    let total = reduce(thread, vec2f(across(losses), 0.0)).x;
    if thread == 0u {
        values[LOSSES + control.slot] = vec4f(total / f32(control.batch));
    }
}
