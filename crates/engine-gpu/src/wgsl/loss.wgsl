// Softmax cross-entropy on the last stage's output, and its gradient: (softmax − target) / batch.
// The target is ON_LABEL for the label and OFF_LABEL for every other class.
// A team takes one quad, and each workgroup gives one of the slot's SHARES of the loss.

fn label_of(sample: u32) -> u32 {
    return #order[2u * (control.listed + min(sample, control.samples - 1u)) + 1u];
}

@compute @workgroup_size(THREADS)
fn loss(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let quad = (unfolded(id) * THREADS + thread) / TEAM;
    // A thread to spare has no classes, but still meets the others at each barrier.
    let first = select(OUT_SIZE, thread % TEAM, quad < control.quads);
    var largest = vec4f(-3.4e38);
    for (var index = first; index < OUT_SIZE; index += TEAM) {
        largest = max(largest, #logits[index_of(index, quad)]);
    }
    largest = joined(thread, largest, true);
    var sum = vec4f(0.0);
    for (var index = first; index < OUT_SIZE; index += TEAM) {
        sum += exp(#logits[index_of(index, quad)] - largest);
    }
    sum = joined(thread, sum, false);

    let sample = 4u * quad;
    let labels = vec4u(label_of(sample), label_of(sample + 1u), label_of(sample + 2u), label_of(sample + 3u));
    var losses = vec4f(0.0);
    for (var index = first; index < OUT_SIZE; index += TEAM) {
        let shifted = #logits[index_of(index, quad)] - largest;
        let wanted = select(vec4f(OFF_LABEL), vec4f(ON_LABEL), labels == vec4u(index));
        losses += select(vec4f(0.0), wanted * (log(sum) - shifted), (wanted > vec4f(0.0)) & is_sample(quad));
        let gradient = (exp(shifted) / sum - wanted) / f32(control.batch);
        pass_back(index, quad, select(vec4f(0.0), gradient, is_sample(quad)));
    }
    let total = reduce(thread, vec2f(across(losses), 0.0)).x;
    if thread == 0u && quad < control.quads {
        #losses[control.slot * SHARES + unfolded(id)] = vec4f(total / f32(control.batch));
    }
}
