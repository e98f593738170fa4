// Max and average pooling. The way back gathers from the windows that cover an input, so that they may overlap.

// The input at a row and column of the padded image, or `border` in the padding.
fn padded_input(channel: u32, position: vec2u, quad: u32, border: vec4f) -> vec4f {
    // A position in the padding before the image wraps around to a large one.
    let inside = position - PADDING;
    if PADDING > 0u && (inside.x >= IN_ROWS || inside.y >= IN_COLUMNS) {
        return border;
    }
    return #input[index_of(channel * IN_AREA + inside.x * IN_COLUMNS + inside.y, quad)];
}

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    let feature = item / control.quads;
    let quad = item % control.quads;
    if feature >= OUT_SIZE {
        return;
    }
    let pixel = feature % OUT_AREA;
    let corner = vec2u(pixel / OUT_COLUMNS, pixel % OUT_COLUMNS) * STRIDE;
    // A maximum starts from the window's first tap inside the image, and an average from its very first.
    let first = select(vec2u(0u), vec2u(PADDING) - min(corner, vec2u(PADDING)), IS_MAX);
    var result = padded_input(feature / OUT_AREA, corner + first, quad, vec4f(0.0));
    var winner = vec4f(f32(first.x * WINDOW + first.y));
    for (var tap = 1u; tap < WINDOW * WINDOW; tap++) {
        let position = corner + vec2u(tap / WINDOW, tap % WINDOW);
        let value = padded_input(feature / OUT_AREA, position, quad, select(vec4f(0.0), result, IS_MAX));
        if IS_MAX {
            winner = select(winner, vec4f(f32(tap)), value > result);
            result = select(result, value, value > result);
        } else {
            result += value;
        }
    }
    if !IS_MAX {
        result /= f32(WINDOW * WINDOW);
    }
    if HAS_WINNERS && control.batch > 0u {
        #winners[item] = winner;
    }
    finish(feature, quad, result);
}

@compute @workgroup_size(THREADS)
fn backward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    let feature = item / control.quads;
    let quad = item % control.quads;
    if feature >= IN_CHANNELS * IN_AREA {
        return;
    }
    let y = feature % IN_AREA / IN_COLUMNS;
    let x = feature % IN_COLUMNS;
    let rows = covering(y, OUT_ROWS);
    let columns = covering(x, OUT_COLUMNS);
    var sum = vec4f(0.0);
    for (var row = rows.x; row < rows.x + rows.y; row++) {
        for (var column = columns.x; column < columns.x + columns.y; column++) {
            let place = (feature / IN_AREA * OUT_AREA + row * OUT_COLUMNS + column) * control.quads + quad;
            if IS_MAX {
                let tap = f32((y + PADDING - row * STRIDE) * WINDOW + x + PADDING - column * STRIDE);
                sum += select(vec4f(0.0), #gradient[place], #winners[place] == vec4f(tap));
            } else {
                sum += #gradient[place] / f32(WINDOW * WINDOW);
            }
        }
    }
    pass_back(feature, quad, sum);
}
