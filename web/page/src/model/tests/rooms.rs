use derby_protocol::room::Order;
use derby_protocol::wire::Request;
use derby_spec::presets;
use serde_json::{Value, json};

use super::{HOME, Page};
use crate::model::action::{Action, Effect};
use crate::model::draft::Edit;
use crate::model::memory::Recalled;
use crate::model::workshop::RoomAction;

impl Page {
    fn at_the_door(link: &str) -> Self {
        let mut page = Self::load(link, Recalled::default(), true);
        page.state.catalogue.workshop = true;
        page.act(Action::Room(RoomAction::Join { code: " bcd-fgh".into(), nickname: "Fox".into() }));
        page
    }

    pub(super) fn in_the_room(link: &str) -> Self {
        let mut page = Self::at_the_door(link);
        page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant", "devices": [{"id": "cpu"}]}));
        page
    }

    pub(super) fn see(&mut self, mut room: Value) {
        (room["type"], room["me"]) = ("room".into(), json!({"nickname": "Fox"}));
        self.hear(HOME, room);
    }

    fn reported(&self) -> Vec<String> {
        let state = |request| {
            if let Request::Room(Order::Progress { standing, .. }) = request { Some(standing.state) } else { None }
        };
        self.sent().into_iter().filter_map(state).collect()
    }
}

pub(super) fn race(is_starting: bool, is_stopped: bool) -> Value {
    let spec = presets::find("softmax").unwrap().spec().to_value();
    json!({"race": {"number": 7, "spec": spec, "is_starting": is_starting, "is_stopped": is_stopped}})
}

#[test]
fn a_wrong_code_is_tried_only_once() {
    let mut page = Page::at_the_door("");
    assert!(page.effects.iter().any(|effect| matches!(effect, Effect::Connect(link) if link.token == "bcdfgh")));
    page.hear(HOME, json!({"type": "refused", "reason": "token", "message": "Not the code."}));
    assert!(page.effects.contains(&Effect::Disconnect(HOME.into())));
    assert!(page.state.may_join() && page.state.workshop.problem.as_deref() == Some("Not the code."));
}

#[test]
fn a_called_race_replaces_ones_own_which_is_kept_and_a_late_page_is_asked() {
    let mut late = Page::in_the_room("");
    late.see(race(false, false));
    assert!(!late.state.is_racing() && late.state.can_join_room_race());

    let mut page = Page::in_the_room("");
    page.start();
    assert_eq!(page.states(), ["starting"], "the agent's lane is not ticked for a whole room");
    page.train(0, "own", 1.0, 1.0);
    page.see(race(true, false));
    assert_eq!(page.kept().unwrap().1.name.unwrap(), "quick");
    page.act(Action::Downloaded { race: page.state.race.as_ref().unwrap().number, failures: Vec::new() });
    page.train(0, "room", 1.0, 1.0);
    assert_eq!(page.reported(), ["running"]);

    page.lose(HOME);
    page.finish(0);
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    assert_eq!(page.reported(), ["finished"], "what was lost with the connection is said again");
    page.see(race(true, false));
    assert!(!page.state.is_racing());
}

#[test]
fn an_assignment_is_taken_up_once_even_across_a_reload() {
    let sent = json!({"assignment": {"number": 3, "spec": presets::find("lenet").unwrap().spec().to_value()}});
    let name_after = |link: &str| {
        let mut page = Page::in_the_room(link);
        page.see(sent.clone());
        page.state.choice.spec().unwrap().name().unwrap().to_owned()
    };
    assert_eq!([name_after(""), name_after("#sent=2"), name_after("#sent=3")], ["lenet", "lenet", "quick"]);
}

#[test]
fn a_locked_part_stays_by_whatever_way_it_is_changed() {
    let mut page = Page::load("#lock=Layers,nonsense&hide=epochs", Recalled::default(), true);
    let before = page.state.choice.draft.clone();
    for action in [
        Action::Edit(Edit::RemoveLayer(2)),
        Action::Edit(Edit::Set("/epochs".into(), 9.into())),
        Action::ChoosePreset(presets::find("lenet").unwrap()),
        Action::TypeJson("{}".into()),
    ] {
        page.act(action);
        assert_eq!(page.state.choice.draft, before);
    }
    page.act(Action::Edit(Edit::Set("/batch_size".into(), 9.into())));
    assert!(matches!(&page.effects[..], [Effect::SetFragment(link)] if link.ends_with("&lock=layers&hide=epochs")));
}
