// The sum of two inputs, or one input as it is, for the stage's pointwise layers. Each input gets the whole gradient.

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    if item >= OUT_SIZE * control.quads {
        return;
    }
    var value = #input[item];
    if HAS_ADDEND {
        value += #addend[item];
    }
    finish(item / control.quads, item % control.quads, value);
}

@compute @workgroup_size(THREADS)
fn backward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    if item < OUT_SIZE * control.quads {
        pass_back(item / control.quads, item % control.quads, #gradient[item]);
    }
}
