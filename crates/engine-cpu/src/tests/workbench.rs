use derby_lab::{Work, Workbench};
use pollster::block_on;

use crate::CpuWorkbench;

#[test]
fn the_labs_product_is_right_past_the_edge_of_every_block() {
    for (side, threads) in [(4, 3), (20, 1), (260, 3), (1028, 2)] {
        let [left, right] = [7, 11].map(|period| (0..side * side).map(|at| (at % period) as f32).collect::<Vec<_>>());
        let mut product = vec![0.0; side * side];
        for (at, factor) in left.iter().enumerate() {
            let row = product[at / side * side..][..side].iter_mut();
            row.zip(&right[at % side * side..]).for_each(|(sum, value)| *sum += factor * value);
        }
        let mut bench = CpuWorkbench::new(threads.try_into().unwrap());
        block_on(bench.load(side, [left.clone(), right.clone()])).unwrap();
        for (work, expected) in [(Work::Fetch, &left), (Work::Multiply, &product)] {
            block_on(bench.time(work, 2)).unwrap();
            assert!(block_on(bench.result()).unwrap() == *expected, "{work:?} at {side}");
        }
        let last_rows = side * (side - 4)..;
        block_on(bench.load(side, [left[last_rows.clone()].into(), right])).unwrap();
        block_on(bench.time_stages()).unwrap();
        assert!(block_on(bench.result()).unwrap() == product[last_rows], "a share at {side}");
    }
}
