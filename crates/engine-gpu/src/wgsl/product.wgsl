// The tiled product: result[row, column] = Σ left[row, k] · right[k, column], in blocks of 4×4.
//
// `shader.rs` puts a product's name in place of each dollar sign. The product's own file gives:
//   left(copy, row, k)       a block's four rows, each along k
//   right(copy, k, column)   its four values of k, each along the columns
//   store(copy, row, column, block), with the block as four rows
//
// A workgroup loads both tiles into shared memory, and each thread then keeps one block of sums in registers.
// With several layers of threads, each takes its share of k, and the first adds up their sums at the end.

fn multiply$(group: u32, thread: u32, copy: u32, rows: u32, columns: u32, first: u32, end: u32) {
    const TILE = TILE_ROWS$ * TILE_COLUMNS$;
    const LEFT_BLOCKS = TILE_ROWS$ * TILE_DEPTH$;
    let top = group % ROW_GROUPS$ * TILE_ROWS$;
    let edge = group / ROW_GROUPS$ * TILE_COLUMNS$;
    let layer = thread / TILE;
    let row = thread % TILE / TILE_COLUMNS$;
    let column = thread % TILE_COLUMNS$;
    let is_at_work = layer < LAYERS$ && top + row < rows && edge + column < columns;
    var sums = mat4x4f();
    for (var start = first; start < end; start += TILE_DEPTH$) {
        let depth = min(TILE_DEPTH$, end - start);
        for (var slot = thread; slot < depth * TILE_ROWS$; slot += PRODUCT_THREADS) {
            share(slot, left$(copy, min(top + slot % TILE_ROWS$, rows - 1u), start + slot / TILE_ROWS$));
        }
        for (var slot = thread; slot < depth * TILE_COLUMNS$; slot += PRODUCT_THREADS) {
            share(LEFT_BLOCKS + slot, right$(copy, start + slot / TILE_COLUMNS$, min(edge + slot % TILE_COLUMNS$, columns - 1u)));
        }
        workgroupBarrier();
        if is_at_work {
            for (var k = layer; k < depth; k += LAYERS$) {
                sums += shared_block(LEFT_BLOCKS + k * TILE_COLUMNS$ + column) * shared_block(k * TILE_ROWS$ + row);
            }
        }
        workgroupBarrier();
    }
    if LAYERS$ > 1u {
        if is_at_work && layer > 0u {
            share(thread, sums);
        }
        workgroupBarrier();
    }
    if is_at_work && layer == 0u {
        for (var other = 1u; other < LAYERS$; other++) {
            sums += shared_block(thread + other * TILE);
        }
        store$(copy, top + row, edge + column, sums);
    }
}

