// The product of `product.wgsl`, for a GPU that a CPU emulates. There a barrier is dear, and so is every load, shared
// or not. So each thread fetches its own blocks, and keeps TILE_ROWS × 2 of sums.
//
// `source.rs` repeats each line that has a hash sign, with each of the tile's rows in its place.

fn multiply$(group: u32, thread: u32, copy: u32, rows: u32, columns: u32, first: u32, end: u32) {
    let top = group % ROW_GROUPS$ * TILE_ROWS$;
    let edge = group / ROW_GROUPS$ * TILE_COLUMNS$ + 2u * thread;
    if 2u * thread >= TILE_COLUMNS$ || edge >= columns {
        return;
    }
    var even_# = mat4x4f(); var odd_# = mat4x4f();
    for (var k = first; k < end; k++) {
        let even = right$(copy, k, edge);
        let odd = right$(copy, k, min(edge + 1u, columns - 1u));
        let left_# = left$(copy, min(top + #u, rows - 1u), k); even_# += even * left_#; odd_# += odd * left_#;
    }
    var sums: array<mat4x4f, 2u * TILE_ROWS$>;
    sums[2u * #u] = even_#; sums[2u * #u + 1u] = odd_#;
    for (var block = 0u; block < 2u * min(TILE_ROWS$, rows - top); block++) {
        if edge + block % 2u < columns {
            store$(copy, top + block / 2u, edge + block % 2u, sums[block]);
        }
    }
}

