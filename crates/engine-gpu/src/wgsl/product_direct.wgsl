// The product of `product.wgsl`, for a GPU that a CPU emulates. There a barrier is dear, and so is every load, shared
// or not. So each thread fetches its own blocks, for HEIGHT × WIDTH blocks of sums. WIDTH is one or two.
//
// An array with a varying index would be as dear as a buffer. So `shader.rs` repeats a line for each of a thread's rows
// if it has a question mark, and puts the row's number in its place.

struct Strip$ {
    first: mat4x4f,
    second: mat4x4f,
}

fn with_term$(sums: Strip$, left: mat4x4f, right: Strip$) -> Strip$ {
    if WIDTH$ > 1u {
        return Strip$(sums.first + right.first * left, sums.second + right.second * left);
    }
    return Strip$(sums.first + right.first * left, sums.second);
}

fn multiply$(group: u32, thread: u32, copy: u32, rows: u32, columns: u32, first: u32, end: u32) {
    const ACROSS = TILE_COLUMNS$ / WIDTH$;
    let top = group % ROW_GROUPS$ * TILE_ROWS$ + thread / ACROSS * HEIGHT$;
    let edge = group / ROW_GROUPS$ * TILE_COLUMNS$ + thread % ACROSS * WIDTH$;
    if thread / ACROSS * HEIGHT$ >= TILE_ROWS$ || top >= rows || edge >= columns {
        return;
    }
    var sums_? = Strip$();
    for (var k = first; k < end; k++) {
        var right = Strip$(right$(copy, k, edge), mat4x4f());
        if WIDTH$ > 1u {
            right.second = right$(copy, k, min(edge + 1u, columns - 1u));
        }
        sums_? = with_term$(sums_?, left$(copy, min(top + ?u, rows - 1u), k), right);
    }
    for (var row = top; row < min(top + HEIGHT$, rows); row++) {
        var sums = Strip$();
        if row == top + ?u { sums = sums_?; }
        for (var column = edge; column < min(edge + WIDTH$, columns); column++) {
            store$(copy, row, column, sums.first);
            sums.first = sums.second;
        }
    }
}

