// The product of `product.wgsl`, for a GPU that a CPU emulates. There a barrier is dear, and so is every load, shared
// or not. So each thread fetches its own blocks, for WIDTH neighbouring blocks of sums: one or two.

fn multiply$(group: u32, thread: u32, copy: u32, rows: u32, columns: u32, first: u32, end: u32) {
    let row = group % ROW_GROUPS$;
    let edge = group / ROW_GROUPS$ * TILE_COLUMNS$ + WIDTH$ * thread;
    if WIDTH$ * thread >= TILE_COLUMNS$ || edge >= columns {
        return;
    }
    var sums = mat4x4f();
    var next_sums = mat4x4f();
    for (var k = first; k < end; k++) {
        let left = left$(copy, row, k);
        sums += right$(copy, k, edge) * left;
        if WIDTH$ > 1u {
            next_sums += right$(copy, k, min(edge + 1u, columns - 1u)) * left;
        }
    }
    for (var column = edge; column < min(edge + WIDTH$, columns); column++) {
        store$(copy, row, column, sums);
        sums = next_sums;
    }
}

