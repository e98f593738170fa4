//! Lanes in another precision than float32 are offered, labelled and judged as such.

use derby_protocol::wire::Request;
use serde_json::json;

use crate::app::tests::{HOME, Page};
use crate::race::view::wording;

fn with_cards(link: &str) -> Page {
    let mut page = Page::open(link, true, true);
    let devices = json!([
        {"id": "cuda:0", "name": "A100", "engine": "pytorch", "host": "h", "hardware": "a", "precisions": ["float32", "tf32", "bf16"]},
        {"id": "cuda:1", "name": "V100", "engine": "pytorch", "host": "h", "hardware": "b", "precisions": ["float32"]},
    ]);
    page.hear(HOME, json!({"type": "welcome", "version": 1, "host": "h", "same_machine": true, "devices": devices}));
    page
}

#[test]
fn a_cards_precisions_are_on_offer_but_not_ticked() {
    let page = with_cards("");
    let races = page.state.races();
    let offers: Vec<_> =
        races.offers().into_iter().skip(3).map(|offer| (races.is_ticked(&offer), offer.lane)).collect();
    let expected =
        [(true, "agent/cuda:0"), (false, "agent/cuda:0@tf32"), (false, "agent/cuda:0@bf16"), (true, "agent/cuda:1")];
    assert_eq!(offers, expected.map(|(is_ticked, lane)| (is_ticked, lane.to_owned())));
}

#[test]
fn a_link_to_a_precision_that_the_card_lacks_says_so() {
    let offer = with_cards("#lanes=agent/cuda:1@bf16").state.races().ticked_offers().next().unwrap();
    assert_eq!(offer.placement.unwrap_err().to_string(), "cuda:1 (V100) has no bf16; use cuda:1.");
}

#[test]
fn the_outcome_names_both_precisions() {
    let mut page = with_cards("#lanes=agent/cuda:0,agent/cuda:0@bf16");
    page.start();
    assert!(page.sent().iter().any(|sent| matches!(sent, Request::Submit { device, .. } if device == "cuda:0@bf16")));
    for (lane, (id, loss, seconds)) in [("cuda:0", 1.0, 3.0), ("cuda:0@bf16", 1.01, 1.0)].into_iter().enumerate() {
        page.emit(lane, json!({"type": "started", "device": {"id": id}}));
        page.emit(lane, json!({"type": "progress", "losses": vec![loss; 5], "samples": 320, "train_seconds": seconds}));
        page.finish(lane);
    }
    let status = wording::status(&page.state.race_view());
    assert!(status.starts_with("A100 in bf16 won"), "{status}");
    assert!(status.ends_with("That is bf16 against float32. The fastest float32 lane is A100."), "{status}");
}
