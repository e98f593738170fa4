//! Drawings, and the nets that read them.

use derby_studio::{Answer, Confusion, FileQuestion, Question, Target};
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::inspect::InspectAction;
use crate::inspect::view::mistakes::count_in_words;
use crate::shell::{Attachment, Effect};
use crate::ui::drawing::{Drawing, centre_of_mass};

fn drawn(points: &[[f64; 2]]) -> Drawing {
    let mut drawing = Drawing::default();
    points.iter().enumerate().for_each(|(index, &point)| drawing.add(point, index == 0));
    drawing
}

/// Counts the columns and the rows that have a pixel above half brightness.
fn extent(image: &[u8; 784]) -> [usize; 2] {
    let places: [fn(usize) -> usize; 2] = [|at| at % 28, |at| at / 28];
    places.map(|place| (0..28).filter(|&line| (0..784).any(|at| place(at) == line && image[at] > 127)).count())
}

#[test]
fn a_tiny_seven_in_a_corner_becomes_the_same_image_as_a_large_one() {
    let seven = |scale: f64, shift: f64| {
        drawn(&[[0.0, 0.0], [7.0, 0.0], [3.0, 10.0]].map(|point| point.map(|place| scale * place + shift)))
    };
    let tiny = seven(0.3, 0.5).image().unwrap();
    let large = seven(2.2, 3.0).image().unwrap();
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

#[test]
fn a_net_whose_agent_was_out_of_reach_is_fetched_when_that_is_back() {
    let mut page = Page::open("#view=inside&lanes=agent/cpu", true, true);
    page.start();
    page.emit(0, json!({"type": "finished", "weights": "abc"}));
    let asked = |page: &mut Page| {
        page.effects
            .drain(..)
            .find_map(|effect| if let Effect::Ask(question, _) = effect { Some(question) } else { None })
    };
    let question = asked(&mut page).unwrap();
    page.lose(HOME);
    page.act(Action::Answered(question.clone(), Err("the agent is out of reach".into())));
    page.welcome(true);
    assert_eq!(asked(&mut page), Some(question));
}

#[test]
fn a_cell_says_how_many_of_its_images_are_shown() {
    let confusion = Confusion { classes: 2, test_images: 244, cells: vec![([0, 0], 232), ([0, 1], 3), ([1, 1], 9)] };
    let said =
        [(Some([0, 0]), 24), (None, 3), (Some([1, 0]), 0)].map(|(cell, shown)| count_in_words(&confusion, cell, shown));
    assert_eq!(said, ["The 24 that it was surest of, out of 232.", "3 images.", "There are none."]);
}

#[test]
fn a_net_for_colour_reads_a_picture_scaled_to_its_set() {
    let mut page = Page::open("#view=inside&lanes=browser/cpu", true, true);
    page.set("/data/synthetic", json!({"shape": [3, 20, 30], "classes": 10, "train": 9, "test": 9}));
    page.set("/data/dataset", "synthetic");
    page.start();
    page.emit(0, json!({"type": "finished", "weights": "abc"}));
    let load = Question::Load { model: "abc".into(), spec: json!(null), keep: Vec::new() };
    page.act(Action::Answered(load, Ok(Answer::Loaded(Vec::new()))));
    page.act(Action::Inspect(InspectAction::PicturePicked));
    let question = Question::File(FileQuestion::Prepare(Target { shape: [3, 20, 30], is_mnist: false }));
    assert_eq!(page.effects, [Effect::Ask(question.clone(), Attachment::Picked)]);
    page.act(Action::Answered(question, Ok(Answer::Prepared(vec![7; 3 * 600]))));
    assert!(matches!(&page.effects[..], [Effect::Ask(Question::Read { image, .. }, _)] if *image == [7; 3 * 600]));
}
