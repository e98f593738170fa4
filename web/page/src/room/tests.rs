//! Joining a room, and following its teacher.

use derby_protocol::room::{Order, Stage};
use derby_protocol::wire::Request;
use derby_spec::presets;
use serde_json::{Value, json};

use crate::app::Action;
use crate::app::tests::{HOME, Page, catalogue};
use crate::lessons::LessonAction;
use crate::race::RaceAction;
use crate::room::RoomAction;
use crate::shell::Effect;

/// Returns the states that the latest action has reported to the room.
fn reported(page: &Page) -> Vec<String> {
    let state = |request| {
        if let Request::Room(Order::Progress { standing, .. }) = request { Some(standing.state) } else { None }
    };
    page.sent().into_iter().filter_map(state).collect()
}

fn race(is_starting: bool, is_stopped: bool) -> Value {
    let spec = presets::find("softmax").unwrap().spec().to_value();
    json!({"race": {"number": 7, "spec": spec, "is_starting": is_starting, "is_stopped": is_stopped}})
}

#[test]
fn a_wrong_code_is_tried_only_once() {
    let mut page = Page::at_the_door("");
    assert!(page.effects.iter().any(|effect| matches!(effect, Effect::Connect(link) if link.token == "bcdfgh")));
    page.hear(HOME, json!({"type": "refused", "reason": "token", "message": "Not the code."}));
    assert!(page.effects.contains(&Effect::Disconnect(HOME.into())));
    assert!(
        page.state.room.is_outside(&page.state.agents) && page.state.room.refusal.unwrap().message == "Not the code."
    );
}

#[test]
fn a_called_race_replaces_ones_own_which_is_kept_and_a_late_page_is_asked() {
    let mut late = Page::in_the_room("");
    late.see(race(false, false));
    assert!(!late.state.races().is_racing() && late.state.room.can_join_race(late.state.races()));

    let mut page = Page::in_the_room("");
    page.start();
    assert_eq!(page.states(), ["starting"], "the agent's lane is not ticked for a whole room");
    page.train(0, "own", 1.0, 1.0);
    page.see(race(true, false));
    assert_eq!(page.stored_race().unwrap().1.name.unwrap(), "quick");
    page.act(Action::Race(RaceAction::Downloaded {
        race: page.state.race.current.as_ref().unwrap().number,
        failures: Vec::new(),
    }));
    page.train(0, "room", 1.0, 1.0);
    assert_eq!(reported(&page), ["running"]);

    page.lose(HOME);
    page.finish(0);
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    assert_eq!(reported(&page), ["finished"], "what was lost with the connection is said again");
    page.see(race(true, false));
    assert!(!page.state.races().is_racing());
}

#[test]
fn an_assignment_is_taken_up_once_even_across_a_reload() {
    let sent = json!({"assignment": {"number": 3, "spec": presets::find("lenet").unwrap().spec().to_value()}});
    let name_after = |link: &str| {
        let mut page = Page::in_the_room(link);
        page.see(sent.clone());
        page.state.build.spec().unwrap().name().unwrap().to_owned()
    };
    assert_eq!([name_after(""), name_after("#sent=2"), name_after("#sent=3")], ["lenet", "lenet", "quick"]);
}

#[test]
fn the_rooms_link_does_not_bring_the_teachers_net_a_second_time() {
    let sent = |preset| json!({"assignment": {"number": 1, "spec": presets::find(preset).unwrap().spec().to_value()}});
    let mut page = Page::in_the_room("");
    page.see(sent("lenet"));
    page.set("/seed", 7);
    for (preset, name) in [("lenet", "lenet, edited"), ("softmax", "softmax")] {
        let mut scanned = page.new_tab("#code=BCDFGH");
        scanned.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
        scanned.see(sent(preset));
        assert_eq!(scanned.state.build.draft["name"], name, "a new room's first assignment has the same number");
    }
}

#[test]
fn a_room_race_says_what_it_displaces_and_offers_the_net_back() {
    let mut page = Page::in_the_room("");
    page.set("/name", "mine");
    page.start();
    page.train(0, "own", 1.0, 1.0);
    page.see(race(true, false));
    assert!(page.notice().contains("Your race “mine” was stopped, and is under History"), "{}", page.notice());
    page.act(Action::TakeBack);
    assert_eq!((page.state.build.spec().unwrap().name(), page.race_name()), (Some("mine"), "softmax"));
}

#[test]
fn the_teacher_sees_a_net_being_sent_until_the_room_has_it() {
    let mut page = Page::open("", true, true);
    let spec = presets::first_visit().to_value();
    let news = |page: &Page| super::view::teacher::sending_in_words(&page.state.room, &spec);
    assert_eq!(news(&page), None);
    let order = serde_json::from_value(json!({"order": "send", "spec": spec})).unwrap();
    page.act(Action::Room(RoomAction::Order(order)));
    page.hear(HOME, json!({"type": "room", "assignment": {"number": 1, "spec": spec}}));
    assert_eq!(news(&page).unwrap(), "Sending…");
    page.hear(HOME, json!({"type": "room_answer"}));
    assert_eq!(news(&page).unwrap(), "Sent. The room has this net.");
}

/// Returns what the latest action has told the room of the lesson.
fn attempts(page: &Page) -> Vec<(String, Stage)> {
    let told = |request| {
        if let Request::Room(Order::Attempt(attempt)) = request { Some((attempt.guess, attempt.stage)) } else { None }
    };
    page.sent().into_iter().filter_map(told).collect()
}

#[test]
fn the_room_hears_of_a_guess_and_its_run_once_and_again_after_a_lost_connection() {
    let mut page = Page::in_the_room("#lanes=browser/cpu");
    page.state.catalogue.lessons = catalogue().lessons;
    page.see(json!({"assignment": {"number": 1, "lesson": "rates"}}));
    assert_eq!(attempts(&page), []);
    page.act(Action::Lesson(LessonAction::Guess(1)));
    assert_eq!(attempts(&page), [("Rate 10".into(), Stage::Guessed)]);
    page.act(Action::DismissNotice);
    assert_eq!(attempts(&page), []);
    page.act(Action::Lesson(LessonAction::Run));
    assert_eq!(attempts(&page), [("Rate 10".into(), Stage::Running)]);

    page.lose(HOME);
    for _ in 0..2 {
        page.complete();
    }
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    assert_eq!(attempts(&page), [("Rate 10".into(), Stage::Finished)]);
    page.see(json!({"assignment": {"number": 2, "lesson": "rates"}}));
    assert_eq!(attempts(&page).len(), 1, "it may be another room, which has not heard of it");
}

#[test]
fn a_participant_stays_in_the_rooms_race_through_a_reload() {
    let spec = presets::first_visit().to_value();
    let mut page = Page::in_the_room("");
    page.see(json!({"race": {"number": 4, "spec": spec, "is_starting": true}}));
    page.download();
    page.train(0, "a", 1.0, 1.0);
    let saved = page.checkpoint(0);
    let mut page = page.reload();
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    page.see(json!({"race": {"number": 4, "spec": spec, "standings": [{"lane": "browser/cpu", "state": "running"}]}}));
    assert!(!json!(page.sent()).to_string().contains("cancelled"));
    page.take_up(vec![saved]);
    assert!(page.state.room.is_in_race(&page.state.race) && page.state.races().can_change_rate().is_err());
    page.finish(0);
    assert!(json!(page.sent()).to_string().contains(r#""state":"finished""#), "{:?}", page.sent());
}
