//! What the charts draw.

use serde_json::json;

use crate::app::tests::Page;
use crate::race::charts::{ChartKind, ChartOptions, Charts};
use crate::race::plot::XAxis;
use crate::ui::chart::{Chart, LineStyle};

/// Races two lanes through ten steps. The first takes 1 s and then 4 s for five, and the second half as long.
fn raced() -> Page {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, false);
    page.set("/version", 2);
    page.set("/rate_changes", json!([{"step": 5, "lr": 0.001}]));
    page.start();
    for (lane, pace) in [(0, 1.0), (1, 0.5)] {
        page.train(lane, "a", 2.0, pace);
        page.emit(lane, json!({"type": "progress", "losses": vec![1; 5], "samples": 640, "train_seconds": 5.0 * pace}));
        let test = json!({"type": "evaluated", "step": 10, "loss": 0.5, "correct": 9, "total": 10, "train_seconds": 5.0 * pace});
        page.emit(lane, test);
    }
    page
}

fn chart(page: &Page, kind: ChartKind, along: Option<XAxis>, cursor: Option<usize>) -> Chart {
    let options = ChartOptions { along, ..ChartOptions::default() };
    Charts::new(page.state.race.current.as_ref(), &[], None, options).chart(kind, cursor)
}

#[test]
fn lanes_stand_side_by_side_on_their_own_clocks_and_the_cursor_marks_each() {
    let page = raced();
    let test_loss = chart(&page, ChartKind::TestLoss, None, Some(5));
    assert_eq!([&test_loss.curves[0].points, &test_loss.curves[1].points], [&[[5.0, 0.5]], &[[2.5, 0.5]]]);
    assert_eq!(test_loss.faint, chart(&page, ChartKind::Loss, None, None).curves);
    let styles: Vec<_> = page.lanes().iter().map(|lane| Some(LineStyle::Lane(lane.index))).collect();
    assert_eq!(test_loss.marks, [(styles[0], 1.0), (styles[1], 0.5)]);
    assert_eq!(chart(&page, ChartKind::Loss, Some(XAxis::Samples), Some(5)).marks, [(None, 320.0)]);
}

#[test]
fn a_change_of_rate_is_marked_on_either_axis() {
    for (along, place) in [(XAxis::Steps, 5.0), (XAxis::Seconds, 1.0)] {
        assert_eq!(chart(&raced(), ChartKind::Loss, Some(along), None).changes, [("rate 0.001".into(), place)]);
    }
}

#[test]
fn the_speed_is_that_between_reports() {
    let speed = chart(&raced(), ChartKind::Speed, Some(XAxis::Steps), None);
    assert_eq!(speed.curves[0].points, [[0.0, 320.0], [5.0, 320.0], [10.0, 80.0]]);
}

#[test]
fn the_accuracy_climbs_from_chance() {
    let accuracy = chart(&raced(), ChartKind::Accuracy, Some(XAxis::Steps), None);
    assert_eq!(accuracy.faint[0].points, [[0.0, 10.0], [10.0, 90.0]]);
    assert_eq!((accuracy.levels[0], accuracy.y.value(0.0)), (("chance", 10.0), 0.0));
}
