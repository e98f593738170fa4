use crate::model::drawing::{Drawing, centre_of_mass};

fn drawn(points: &[[f64; 2]]) -> Drawing {
    let mut drawing = Drawing::default();
    points.iter().enumerate().for_each(|(index, &point)| drawing.add(point, index == 0));
    drawing
}

/// Columns and rows that are more than half inked.
fn extent(image: &[u8; 784]) -> [usize; 2] {
    let places: [fn(usize) -> usize; 2] = [|at| at % 28, |at| at / 28];
    places.map(|place| (0..28).filter(|&line| (0..784).any(|at| place(at) == line && image[at] > 127)).count())
}

#[test]
fn a_tiny_seven_in_a_corner_becomes_the_same_image_as_a_large_one() {
    let seven = |scale: f64, shift: f64| {
        drawn(&[[0.0, 0.0], [7.0, 0.0], [3.0, 10.0]].map(|point| point.map(|place| scale * place + shift)))
    };
    let (tiny, large) = (seven(0.3, 0.5).image().unwrap(), seven(2.2, 3.0).image().unwrap());
    assert!(tiny.iter().zip(large).all(|(tiny, large)| tiny.abs_diff(large) <= 1));
    assert!(centre_of_mass(&tiny).iter().all(|place| (place - 14.5).abs() < 0.15), "{:?}", centre_of_mass(&tiny));
    assert_eq!(extent(&tiny)[1], 20);
    assert!(
        centre_of_mass(&Drawing { is_raw: true, ..seven(0.3, 0.5) }.image().unwrap()).iter().all(|&place| place < 3.0)
    );
}

#[test]
fn a_one_stays_thin_a_tap_is_a_dot_and_a_blank_pad_has_no_image() {
    assert_eq!(extent(&drawn(&[[5.0, 3.0], [5.0, 9.0]]).image().unwrap()), [3, 19]);
    assert_eq!(extent(&drawn(&[[27.0, 99.0]]).image().unwrap()), [3, 3]);
    assert_eq!(drawn(&[[f64::NAN, 0.0]]).image(), None);
}
