// Max and average pooling. The way back gathers from the windows that cover an input, so that they may overlap.

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = unfolded(id) * THREADS + thread;
    let feature = item / control.quads;
    let quad = item % control.quads;
    if feature >= OUT_SIZE {
        return;
    }
    let pixel = feature % OUT_AREA;
    let corner = feature / OUT_AREA * IN_AREA + (pixel / OUT_COLUMNS * IN_COLUMNS + pixel % OUT_COLUMNS) * STRIDE;
    var result = values[input_at(corner, quad)];
    var winner = vec4f(0.0);
    for (var tap = 1u; tap < WINDOW * WINDOW; tap++) {
        let value = values[input_at(corner + tap / WINDOW * IN_COLUMNS + tap % WINDOW, quad)];
        if IS_MAX == 1u {
            winner = select(winner, vec4f(f32(tap)), value > result);
            result = select(result, value, value > result);
        } else {
            result += value;
        }
    }
    if IS_MAX == 0u {
        result /= f32(WINDOW * WINDOW);
    } else if PASSES_BACK == 1u && control.batch > 0u {
        values[SAVED + item] = winner;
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
            if IS_MAX == 1u {
                let tap = f32((y - row * STRIDE) * WINDOW + x - column * STRIDE);
                sum += select(vec4f(0.0), value_gradients[OUTPUT + place], values[SAVED + place] == vec4f(tap));
            } else {
                sum += value_gradients[OUTPUT + place] / f32(WINDOW * WINDOW);
            }
        }
    }
    pass_back(feature, quad, sum);
}
