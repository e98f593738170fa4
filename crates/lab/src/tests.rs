use crate::operands::{are_rows, for_rows, is_left, is_product, matrices};

#[test]
fn one_wrong_element_anywhere_fails_the_check() {
    let (side, [left, right]) = (20, matrices(20).unwrap());
    let element = |at: usize| (0..side).map(|k| left[at / side * side + k] * right[k * side + at % side]).sum();
    let product: Vec<f32> = (0..side * side).map(element).collect();
    assert!(is_product(side, &product) && is_left(side, &left));
    assert!(are_rows(side, 8..12, &product[160..240]) && !are_rows(side, 4..8, &product[160..240]));
    assert_eq!(for_rows(side, 8..12).unwrap(), [&left[160..240], &right[..]]);
    assert!(!is_product(side, &product[1..]) && !is_left(side, &right));
    for at in 0..product.len() {
        for error in [1.0, f32::NAN] {
            let mut wrong = product.clone();
            wrong[at] += error;
            assert!(!is_product(side, &wrong), "element {at}");
        }
    }
}
