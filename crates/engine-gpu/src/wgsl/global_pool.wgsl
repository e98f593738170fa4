// Each channel's mean. On the way forward a team takes one channel of one quad.

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = (unfolded(id) * THREADS + thread) / TEAM;
    let channel = item / control.quads;
    let quad = item % control.quads;
    var sum = vec4f(0.0);
    for (var pixel = thread % TEAM; pixel < IN_AREA && channel < IN_CHANNELS; pixel += TEAM) {
        sum += #input[index_of(channel * IN_AREA + pixel, quad)];
    }
    sum = joined(thread, sum, false);
    if thread % TEAM == 0u && channel < IN_CHANNELS {
        finish(channel, quad, sum / f32(IN_AREA));
    }
}

@compute @workgroup_size(THREADS)
fn backward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    let feature = item / control.quads;
    let quad = item % control.quads;
    if feature < IN_CHANNELS * IN_AREA {
        pass_back(feature, quad, #gradient[index_of(feature / IN_AREA, quad)] / f32(IN_AREA));
    }
}
