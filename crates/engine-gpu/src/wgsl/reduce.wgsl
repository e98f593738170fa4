// Sums over a workgroup, in a fixed order.

var<workgroup> addends: array<vec2f, THREADS>;

// Every thread gives two numbers and gets the two sums. THREADS is 8 × 8.
fn reduce(thread: u32, addend: vec2f) -> vec2f {
    addends[thread] = addend;
    workgroupBarrier();
    if thread < 8u {
        var sum = addend;
        for (var other = thread + 8u; other < THREADS; other += 8u) {
            sum += addends[other];
        }
        addends[thread] = sum;
    }
    workgroupBarrier();
    var sum = vec2f(0.0);
    for (var other = 0u; other < 8u; other++) {
        sum += addends[other];
    }
    workgroupBarrier();
    return sum;
}

fn across(quad: vec4f) -> f32 {
    return (quad.x + quad.y) + (quad.z + quad.w);
}

