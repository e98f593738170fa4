// A team is the TEAM threads that share a long sum or maximum: a whole workgroup, or for a short one a single thread.

var<workgroup> offers: array<vec4f, THREADS>;

// Every thread gives its own sum or maximum, and gets its team's.
fn joined(thread: u32, own: vec4f, is_max: bool) -> vec4f {
    if TEAM == 1u {
        return own;
    }
    offers[thread] = own;
    workgroupBarrier();
    var result = offers[0];
    for (var other = 1u; other < THREADS; other++) {
        result = select(result + offers[other], max(result, offers[other]), is_max);
    }
    workgroupBarrier();
    return result;
}

