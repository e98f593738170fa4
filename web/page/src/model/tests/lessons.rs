//! Lessons: what is kept of them, and what their runs and the reader's are called.

use derby_protocol::catalogue::Catalogue;
use serde_json::json;

use super::{HOME, Page};
use crate::model::action::{Action, Effect};
use crate::model::choice;
use crate::model::draft::{self, Edit};
use crate::model::history::HistoryAction;
use crate::model::memory::Recalled;
use crate::model::study::StudyAction;
use crate::model::sweep::Swept;
use crate::model::workshop::RoomAction;
use crate::view::wording;

pub(super) fn catalogue() -> Catalogue {
    let run = |name: &str, lr: f64| {
        let layers = json!([{"type": "flatten"}, {"type": "linear", "units": 10}]);
        let optimizer = json!({"type": "sgd", "lr": lr});
        let spec = json!({"name": name, "layers": layers, "optimizer": optimizer, "batch_size": 50, "epochs": 1});
        json!([name, choice::plan_of(&spec).unwrap().spec().to_value()])
    };
    let guess = json!({"question": "Which?", "measure": "accuracy", "pick": "highest"});
    let lesson = |id| json!({"id": id, "runs": [run("Rate 0.1", 0.1), run("Rate 10", 10.0)], "guess": guess});
    serde_json::from_value(json!({"lessons": [lesson("rates"), lesson("other")]})).unwrap()
}

fn guessed(link: &str) -> Page {
    let mut page = Page::load_with(catalogue(), &format!("{link}&lesson=rates&token=abc"), Recalled::default(), true);
    page.welcome(true);
    page.act(Action::Study(StudyAction::Guess(0)));
    page
}

pub(super) fn finished(link: &str) -> Page {
    let mut page = guessed(link);
    page.act(Action::Study(StudyAction::Run));
    for _ in 0..2 {
        page.complete();
    }
    assert!(is_checked(&page));
    page
}

fn is_checked(page: &Page) -> bool {
    page.state.study.guess == Some(0) && page.state.study.check.is_some()
}

#[test]
fn a_finished_lesson_outlasts_a_reload_a_bare_link_and_another_lesson() {
    let mut page = finished("#lanes=browser/cpu").reload();
    assert!(is_checked(&page) && is_checked(&page.new_tab("")) && is_checked(&page.new_tab("#lesson=rates")));
    page.act(Action::Study(StudyAction::Open("other".into())));
    assert!(!is_checked(&page));
    page.act(Action::Study(StudyAction::Open("rates".into())));
    assert!(is_checked(&page));
    page.act(Action::Study(StudyAction::StartOver));
    assert!(!is_checked(&page) && !is_checked(&page.new_tab("")));
    page.act(Action::TakeBack);
    assert!(is_checked(&page));

    page.state.catalogue.lessons[0].runs.pop();
    assert!(!is_checked(&page.reload()), "its author has changed it");
}

#[test]
fn a_second_send_disturbs_nobody() {
    let mut page = finished("#lanes=browser/cpu");
    page.set("/seed", 7);
    for number in 1..=2 {
        page.see(json!({"assignment": {"number": number, "lesson": "rates"}}));
        assert!(is_checked(&page) && page.state.race.is_some() && page.state.choice.draft["seed"] == 7);
    }
}

#[test]
fn the_move_to_https_takes_the_lesson_and_a_net_with_an_error_along() {
    let mut page = finished("#lanes=browser/cpu");
    page.set("/epochs", "many");
    page.act(Action::Room(RoomAction::Move));
    let [Effect::Move(link)] = &page.effects[..] else { panic!("{:?}", page.effects) };
    let there = Page::load_with(catalogue(), link.split_once('#').unwrap().1, Recalled::default(), true);
    assert!(is_checked(&there) && !there.state.address.contains("work="));
    assert_eq!(there.state.choice.draft, page.state.choice.draft);
}

#[test]
fn a_changed_run_loses_the_lessons_name_for_it() {
    let typed = |page: &Page, lr| draft::pretty(&page.state.choice.draft).replace("\"lr\": 10.0", lr);
    let page = finished("#lanes=browser/cpu");
    let ways = [
        vec![Action::Edit(Edit::Set("/optimizer/lr".into(), 0.001.into()))],
        vec![Action::Study(StudyAction::Leave), Action::Edit(Edit::AddLayer(json!({"type": "relu"})))],
        vec![Action::TypeJson(typed(&page, "\"lr\": 0.1")), Action::TypeJson(typed(&page, "\"lr\": 0.12"))],
        vec![Action::ChooseSubset(Some((100, 100)))],
        vec![Action::History(HistoryAction::Sweep(Swept::LearningRate, "0.001 0.01".into()))],
    ];
    for actions in ways {
        let mut page = page.new_tab("");
        page.welcome(true);
        assert_eq!(page.state.choice.draft["name"], "Rate 10");
        actions.into_iter().for_each(|action| page.act(action));
        page.act(Action::Start);
        let race = page.state.race.unwrap();
        assert!(race.name.starts_with("Your experiment"), "{}", race.name);
        assert_eq!(race.plan.spec().name(), Some("Your experiment"));
    }
}

#[test]
fn a_name_that_the_reader_gives_stays() {
    let mut page = finished("#lanes=browser/cpu");
    page.set("/name", "Rate 0.1");
    page.set("/epochs", 2);
    assert_eq!(page.state.choice.draft["name"], "Rate 0.1");
}

#[test]
fn a_lesson_whose_last_run_diverges_says_that_it_is_over() {
    let mut page = guessed("#lanes=agent/cpu");
    page.act(Action::Study(StudyAction::Run));
    page.complete();
    page.emit(0, json!({"type": "diverged"}));
    assert!(wording::status(&page.state).starts_with("The lesson's runs are over. The last was Rate 10. It diverged"));
}

#[test]
fn the_button_always_says_why_it_cannot_be_pressed() {
    let mut page = guessed("#lanes=agent/cpu");
    let toggle = || Action::ToggleLane("agent/cpu".into());
    let pause = Action::Control(derby_protocol::wire::Control::Pause);
    for (actions, words) in [
        (vec![toggle()], "Tick at least one lane"),
        (vec![toggle(), Action::Start], "A race is on"),
        (vec![Action::Study(StudyAction::StartOver)], "Make your guess"),
    ] {
        actions.into_iter().for_each(|action| page.act(action));
        assert!(wording::lesson(&page.state).starts_with(words), "{}", wording::lesson(&page.state));
    }
    page.finish(0);
    [StudyAction::Guess(1), StudyAction::Run].into_iter().for_each(|action| page.act(Action::Study(action)));
    assert_eq!(wording::lesson(&page.state), "It is running below.");
    page.act(pause);
    assert_eq!(wording::lesson(&page.state), "It is paused below.");
    page.act(Action::Stop);
    page.lose(HOME);
    assert!(wording::lesson(&page.state).ends_with("Run the lesson again."));
}
