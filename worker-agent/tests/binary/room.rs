//! A workshop's room, over the wire.

use std::fs;

use derby_spec::{Spec, Weights};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::agent::{Agent, Client, submission, upload_part};
use crate::{assert_says, derby, endless, expect_exit, lenet};

pub(crate) const WORKSHOP: [&str; 3] = ["--workshop", "--bind", "127.0.0.1"];

fn nicknames(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|each| each["nickname"].as_str().unwrap()).collect()
}

fn softmax() -> Value {
    json!([{"type": "flatten"}, {"type": "linear", "units": 10}])
}

/// A convolution with kernel 1, these layers, and a pool over what is left.
fn widened(channels: usize, between: &[Value], side: usize) -> Value {
    let [first, pool] =
        [json!({"type": "conv2d", "channels": channels, "kernel": 1}), json!({"type": "max_pool", "size": side})];
    json!([&[first], between, &[pool], softmax().as_array().unwrap()].concat())
}

impl Client {
    /// Skips all else.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, kind: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let reply = self.reply();
            assert!(!reply.is_null(), "the socket closed");
            if reply["type"] == kind && is_it(&reply) {
                return reply;
            }
        }
    }

    fn tell_room(&mut self, mut order: Value) {
        order["type"] = "room".into();
        self.send(order);
    }

    #[track_caller]
    pub(crate) fn order(&mut self, order: Value) -> Value {
        self.tell_room(order);
        self.wait_for("room_answer", |_| true)
    }

    /// Returns the closing event.
    #[track_caller]
    fn end_of(&mut self, run: &str) -> Value {
        let is_closing = |reply: &Value| reply["event"]["type"] == "finished" || reply["event"]["message"].is_string();
        self.follow(run, 0).wait_for("event", is_closing)["event"].take()
    }

    /// Uploads the net's first weights, and returns the order that enters them.
    fn prepare_entry(&mut self, layers: Value) -> Value {
        let spec = lenet(json!({"layers": layers, "batch_size": 2}));
        let part = upload_part(&Weights::initial(&Spec::read(spec.to_string()).unwrap()).to_bytes(), 0);
        self.send(&part);
        json!({"order": "enter_weights", "spec": spec, "weights": part["digest"], "lane": "browser/cpu", "seconds": 1})
    }

    fn queue(&mut self, run: &str, spec: Value) {
        self.send(submission(run, "cpu", spec));
        self.wait_for("accepted", |_| true);
    }
}

impl Agent {
    pub(crate) fn room(&self) -> Value {
        self.connect().wait_for("room", |_| true)
    }

    fn knock(&self, identity: &str, code: &Value, nickname: Option<&str>) -> (Client, Value) {
        let mut client = self.dial();
        let answer =
            client.ask(json!({"type": "hello", "version": 1, "token": code, "client": identity, "nickname": nickname}));
        (client, answer)
    }

    /// With the ID by which the teacher knows them.
    #[track_caller]
    pub(crate) fn admit(&self, nickname: &str) -> (Client, Value) {
        let (mut client, welcome) = self.knock(nickname, &self.room()["desk"]["code"], Some(nickname));
        assert_eq!(welcome["role"], "participant", "{welcome}");
        let view = client.wait_for("room", |_| true);
        assert!(view["desk"].is_null());
        (client, view["me"]["id"].clone())
    }
}

#[test]
fn the_door_wants_the_code_and_a_free_nickname_and_stops_a_guesser() {
    let agent = Agent::start(&WORKSHOP);
    let code = agent.room()["desk"]["code"].clone();
    let wrong = json!("000000");
    let lower = json!(code.as_str().unwrap().to_lowercase());
    assert_eq!(agent.knock("first", &lower, Some("  Red\u{202E}\n Fox ")).1["role"], "participant");
    for nickname in [None, Some(" "), Some("red fox"), Some("twenty-five letters, alas")] {
        assert_eq!(agent.knock("second", &code, nickname).1["reason"], "nickname", "{nickname:?}");
    }
    for _ in 0..10 {
        assert_eq!(agent.knock("second", &wrong, Some("Owl")).1["reason"], "token");
    }
    assert_says(&agent.knock("second", &code, Some("Owl")).1["message"], "Wait a minute");
    assert_eq!(agent.knock("first", &wrong, None).1["role"], "participant", "a place needs no code");
    assert_eq!(agent.room()["desk"]["members"][0]["nickname"], "Red Fox");
    assert_eq!(agent.room()["desk"]["members"].as_array().unwrap().len(), 1);
}

#[test]
fn only_the_teacher_gives_orders_and_an_ordinary_agent_has_no_room() {
    let agent = Agent::start(&WORKSHOP);
    let (mut fox, id) = agent.admit("fox");
    let mut guest = agent.connect_as("guest", &agent.guest_token()).0;
    for order in [json!({"order": "export"}), json!({"order": "remove", "member": id}), json!({"order": "new_code"})] {
        assert_eq!(fox.order(order.clone())["refusal"]["reason"], "forbidden");
        assert_eq!(guest.order(order)["refusal"]["reason"], "forbidden");
    }
    let node = json!({"type": "hello", "version": 1, "token": agent.room()["desk"]["code"], "client": "fox", "join": {"name": "n"}});
    assert_eq!(agent.dial().ask(node)["reason"], "token");
    assert_says(&Agent::start(&[]).connect().order(json!({"order": "export"}))["refusal"]["message"], "--workshop");
}

#[test]
fn the_teacher_caps_stops_and_removes() {
    let agent = Agent::start(&WORKSHOP);
    let (mut fox, id) = agent.admit("fox");
    let mut teacher = agent.connect();
    fox.queue("stopped", endless());
    teacher.order(json!({"order": "stop_runs", "member": id}));
    assert_eq!(fox.end_of("stopped")["message"], "Stopped by the teacher.");

    teacher.order(json!({"order": "cap", "seconds": 1}));
    fox.queue("capped", endless());
    assert_says(&fox.end_of("capped")["message"], "The teacher allows 1s");

    teacher.order(json!({"order": "cap", "member": id, "seconds": 0}));
    fox.send(submission("refused", "cpu", endless()));
    assert_says(&fox.wait_for("refused", |_| true)["message"], "switched off");

    teacher.order(json!({"order": "cap", "member": id, "seconds": 1000}));
    fox.queue("removed", endless());
    teacher.order(json!({"order": "remove", "member": id}));
    assert_says(&fox.wait_for("refused", |_| true)["message"], "removed you");
    assert_eq!(teacher.end_of("removed")["type"], "cancelled");
    let code = agent.room()["desk"]["code"].clone();
    assert_says(&agent.knock("fox", &code, Some("wolf")).1["message"], "removed you");
    teacher.order(json!({"order": "new_code"}));
    assert_eq!(agent.knock("disguise", &code, Some("wolf")).1["reason"], "token");
}

#[test]
fn a_race_ranks_whoever_reports_and_outlasts_a_kill() {
    let mut agent = Agent::start(&WORKSHOP);
    let [(mut fox, _), (mut owl, _), (mut hare, _)] = ["=fox", "owl", "hare"].map(|name| agent.admit(name));
    let mut teacher = agent.connect();
    teacher.order(json!({"order": "send", "lesson": "2-learning-rate"}));
    assert!(teacher.order(json!({"order": "race", "spec": lenet(json!({})), "devices": ["cpu"]}))["refusal"].is_null());
    let race = fox.wait_for("room", |room| room["race"].is_object())["race"].take();
    let report = |state: &str, steps: usize, seconds: f64| {
        let standing =
            json!({"lane": "browser/cpu", "name": "forged", "state": state, "steps": steps, "train_seconds": seconds});
        json!({"order": "progress", "race": race["number"], "standing": standing})
    };
    assert_eq!(hare.order(report("finished", 3, 0.001))["refusal"]["reason"], "malformed");
    hare.tell_room(report("running", 3, 0.001));
    owl.tell_room(report("finished", 20, 9000.0));
    owl.tell_room(report("finished", 20, 0.001));
    fox.tell_room(report("finished", 20, 8000.0));
    let order_of = |room: &Value| {
        let lanes = room["race"]["standings"].as_array().cloned().unwrap_or_default();
        lanes
            .iter()
            .map(|lane| format!("{} {} {}", lane["rank"], lane["name"], lane["state"] == "finished"))
            .collect::<Vec<_>>()
    };
    let expected = [r#"1 "test-host" true"#, r#"2 "=fox" true"#, r#"3 "owl" true"#, r#"4 "hare" false"#];
    teacher.wait_for("room", |room| order_of(room) == expected);
    let csv = teacher.order(json!({"order": "export"}))["csv"].take();
    assert_says(
        csv.as_str().unwrap(),
        r#""race 1: lenet",2,"'=fox","browser/cpu","","finished","","",8000.0,0.0,"browser""#,
    );

    let code = agent.room()["desk"]["code"].clone();
    agent.restart();
    let room = agent.room();
    assert_eq!((&room["desk"]["code"], order_of(&room)), (&code, expected.map(String::from).into()));
    assert_eq!(room["race"]["standings"][3]["state"], "away");
    let late = agent.knock("late", &code, Some("late")).0.wait_for("room", |_| true);
    assert_eq!(
        (&late["assignment"]["lesson"], &late["race"]["is_starting"]),
        (&json!("2-learning-rate"), &json!(false))
    );
    assert_eq!(agent.knock("owl", &code, None).0.wait_for("room", |_| true)["race"]["standings"][0]["rank"], 3);
}

#[test]
fn the_agent_judges_entries_by_their_weights() {
    let agent = Agent::start(&WORKSHOP);
    let [(mut fox, _), (mut owl, _)] = ["fox", "owl"].map(|name| agent.admit(name));
    let mut teacher = agent.connect();
    let spec = lenet(json!({"data": {"train_limit": 6400}, "epochs": 1}));
    fox.queue("honest", spec.clone());
    let is_evaluation = |reply: &Value| reply["event"]["type"] == "evaluated";
    let correct = fox.follow("honest", 0).wait_for("event", is_evaluation)["event"]["correct"].as_f64().unwrap();
    fox.wait_for("event", |reply| reply["event"]["type"] == "finished");
    let entry = json!({"order": "enter_run", "run": "honest"});
    assert_eq!(owl.order(entry.clone())["refusal"]["reason"], "forbidden");
    assert_says(&fox.order(entry.clone())["message"], "place 1");

    // An untrained net, with a fine time.
    let bytes = Weights::initial(&Spec::read(spec.to_string()).unwrap()).to_bytes();
    let digest = upload_part(&bytes, 0)["digest"].take();
    let boast =
        json!({"order": "enter_weights", "spec": spec, "weights": digest, "lane": "browser/cpu", "seconds": 0.001});
    assert_eq!(owl.order(boast.clone())["refusal"]["digest"], digest);
    owl.send(upload_part(&bytes, 0));
    assert_says(&owl.order(boast)["message"], "place 2");
    let board = agent.room()["board"].take();
    assert_eq!((board[0]["accuracy"].as_f64(), &board[0]["is_reported"]), (Some(correct / 10_000.0), &json!(false)));
    assert!(board[1]["accuracy"].as_f64().unwrap() < 0.2 && board[1]["is_reported"] == true, "{board}");

    teacher.order(json!({"order": "challenge", "by": "time", "target": 0.3, "budget": 100_000}));
    assert_eq!(
        agent.room()["board"].as_array().unwrap().iter().map(|entry| &entry["nickname"]).collect::<Vec<_>>(),
        ["fox"]
    );
    teacher.order(json!({"order": "challenge", "budget": 1000}));
    assert_eq!(agent.room()["board"], json!([]));
    assert_says(&fox.order(entry)["refusal"]["message"], "the budget is 1,000");
    assert_eq!(nicknames(&agent.room()["unranked"]), ["owl", "fox"]);
    assert_eq!(nicknames(&agent.knock("fox", &json!("0"), None).0.wait_for("room", |_| true)["unranked"]), ["fox"]);
    let csv = teacher.order(json!({"order": "export"}))["csv"].take();
    assert_says(
        csv.as_str().unwrap(),
        r#""leaderboard rules","","","","","best accuracy within these parameters",1000,"#,
    );
    assert_says(csv.as_str().unwrap(), r#""other entries","","fox","agent/cpu","","over the budget",21840,"#);
}

#[test]
fn a_version_2_net_is_judged_through_its_crop_and_one_on_made_up_images_is_refused() {
    let agent = Agent::start(&WORKSHOP);
    let mut fox = agent.admit("fox").0;
    let block = json!({"type": "residual", "layers": [{"type": "linear", "units": 10, "bias": false}]});
    let layers = json!([&softmax().as_array().unwrap()[..], &[block]].concat());
    let mut spec = lenet(json!({"data": {"train_limit": 640}, "augment": {"crop": 20}, "layers": layers, "epochs": 1}));
    fox.queue("cropped", spec.clone());
    let is_evaluation = |reply: &Value| reply["event"]["type"] == "evaluated";
    let correct = fox.follow("cropped", 0).wait_for("event", is_evaluation)["event"]["correct"].as_f64().unwrap();
    fox.wait_for("event", |reply| reply["event"]["type"] == "finished");
    let verdict = fox.order(json!({"order": "enter_run", "run": "cropped"}));
    assert_says(&verdict["message"], &format!("found {:.2}%", correct / 100.0));

    spec["data"] = json!({"synthetic": {"shape": [1, 28, 28], "classes": 10, "train": 64, "test": 1}});
    let entry = json!({"order": "enter_weights", "spec": spec, "weights": "", "lane": "", "seconds": 1});
    assert_says(&fox.order(entry)["refusal"]["message"], "synthetic data");
}

#[test]
fn an_entry_with_few_flops_but_huge_layers_is_refused_before_it_is_judged() {
    let agent = Agent::start(&WORKSHOP);
    let layers = widened(8000, &[json!({"type": "relu"}), json!({"type": "tanh"})], 28);
    let entry = json!({"order": "enter_weights", "spec": lenet(json!({"layers": layers, "batch_size": 2})), "weights": "", "lane": "", "seconds": 1});
    assert_says(
        &agent.admit("fox").0.order(entry)["refusal"]["message"],
        "values an image, and the limit is 1,000,000",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn an_entry_is_judged_in_a_child_with_limits_and_holds_up_nobody_elses() {
    let agent = Agent::start(&[&WORKSHOP[..], &["--max-entry-time", "1h"]].concat());
    let [(mut fox, _), (mut owl, _)] = ["fox", "owl"].map(|name| agent.admit(name));
    let slow = fox.prepare_entry(widened(400, &[json!({"type": "avg_pool", "size": 14, "stride": 1})], 15));
    fox.tell_room(slow.clone());
    let child = agent.process.only_child();
    let limits = || fs::read_to_string(format!("/proc/{child}/limits")).unwrap();
    crate::wait_until("the child has a limit on its memory", || limits().contains(&(512 << 20).to_string()));
    crate::signal("STOP", child);
    assert_eq!(agent.knock("fox", &json!("0"), None).0.order(slow)["refusal"]["reason"], "busy");
    let quick = owl.prepare_entry(softmax());
    assert_says(&owl.order(quick)["message"], "place 1");

    crate::signal("KILL", child);
    assert_says(&fox.wait_for("room_answer", |_| true)["refusal"]["message"], "its process ended early");
    let quick = fox.prepare_entry(softmax());
    assert_says(&fox.order(quick)["message"], "The agent found");
}

#[test]
fn an_entry_has_a_time_limit() {
    let agent = Agent::start(&[&WORKSHOP[..], &["--max-entry-time", "1ms"]].concat());
    let mut fox = agent.admit("fox").0;
    let entry = fox.prepare_entry(softmax());
    assert_says(&fox.order(entry)["refusal"]["message"], "over the agent's limit of 1ms");
}

#[test]
fn a_removal_can_be_undone_with_all_its_results_even_after_a_restart() {
    let mut agent = Agent::start(&WORKSHOP);
    let (mut fox, id) = agent.admit("fox");
    let mut teacher = agent.connect();
    teacher.order(json!({"order": "race", "spec": lenet(json!({})), "devices": []}));
    let standing = json!({"lane": "browser/cpu", "state": "finished", "steps": 20, "train_seconds": 1});
    fox.tell_room(json!({"order": "progress", "race": agent.room()["race"]["number"], "standing": standing}));
    let entry = fox.prepare_entry(softmax());
    fox.order(entry);
    teacher.order(json!({"order": "remove", "member": id}));
    let room = agent.room();
    assert_eq!([&room["board"], &room["unranked"], &room["race"]["standings"]], [&json!([]); 3]);
    assert!(!teacher.order(json!({"order": "export"}))["csv"].to_string().contains("fox"));

    agent.restart();
    assert_eq!(nicknames(&agent.room()["desk"]["removed"]), ["fox"]);
    assert_eq!(agent.knock("newcomer", &room["desk"]["code"], Some("Fox")).1["role"], "participant");
    agent.connect().order(json!({"order": "restore", "member": id}));
    assert_eq!(agent.knock("fox", &json!("0"), None).1["role"], "participant");
    let room = agent.room();
    assert_eq!((nicknames(&room["desk"]["members"]), nicknames(&room["board"])), (vec!["fox 2", "Fox"], vec!["fox 2"]));
    assert_eq!(room["race"]["standings"][0]["name"], "fox 2");
}

#[test]
fn a_race_that_is_called_twice_is_one_race_and_can_be_put_away() {
    let agent = Agent::start(&WORKSHOP);
    let mut teacher = agent.connect();
    // Nobody takes a step in this one, so the next replaces it.
    teacher.order(json!({"order": "race", "spec": lenet(json!({})), "devices": []}));
    let race = json!({"order": "race", "spec": lenet(json!({"name": "a\u{1b}[2J\r\nb\u{0}", "epochs": 50_000})), "devices": ["cpu"]});
    (0..2).for_each(|_| teacher.tell_room(race.clone()));
    (0..2).for_each(|_| assert!(teacher.wait_for("room_answer", |_| true)["refusal"].is_null()));
    teacher.send(json!({"type": "list"}));
    assert_eq!(teacher.wait_for("runs", |_| true)["runs"].as_array().unwrap().len(), 1);

    teacher.order(json!({"order": "show_race", "shown": false}));
    assert_eq!((&agent.room()["race"], &agent.room()["desk"]["has_hidden_race"]), (&Value::Null, &json!(true)));
    let csv = teacher.order(json!({"order": "export"}))["csv"].take();
    let races: Vec<_> = csv.as_str().unwrap().lines().filter(|line| line.starts_with("\"race")).collect();
    assert!(
        matches!(races[..], [only] if only.starts_with(r#""race 1: a [2J b","#) && only.contains("cancelled")),
        "{races:?}"
    );
    teacher.order(json!({"order": "show_race", "shown": true}));
    assert_eq!(agent.room()["race"]["is_stopped"], true);
}

#[test]
fn a_room_of_version_1_opens_and_a_new_room_keeps_the_old_file() {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    let sample = include_str!("../../../tests/formats/room-v1.json");
    fs::create_dir_all(&state).unwrap();
    fs::write(state.join("room.json"), sample).unwrap();
    let mut agent = Agent::start_in(folder, derby(), &WORKSHOP);
    let (room, saved): (_, Value) = (agent.room(), serde_json::from_str(sample).unwrap());
    assert_eq!((&room["desk"]["code"], &room["assignment"]), (&saved["code"], &saved["assignment"]));
    assert_eq!(room["race"]["standings"].as_array().unwrap().len(), 2);
    assert_eq!(room["poll"]["lesson"], saved["assignment"]["lesson"]);
    assert_eq!(room["board"][0]["accuracy"], saved["entries"][0]["accuracy"]);
    assert_eq!(agent.knock("fox", &json!("0"), None).1["role"], "participant");
    agent.process.kill();

    fs::write(state.join("room.json"), &sample[..100]).unwrap();
    assert_says(expect_exit(agent.command(&["serve", "--port", "0"]).args(WORKSHOP), 1), "--new-room");
    agent.options.push("--new-room".into());
    agent.restart();
    assert_eq!(agent.room()["desk"]["members"], json!([]));
    let kept =
        fs::read_dir(&state).unwrap().flatten().filter(|file| file.file_name().to_string_lossy().starts_with("room-"));
    assert_eq!(kept.map(|file| fs::read_to_string(file.path()).unwrap()).collect::<Vec<_>>(), [&sample[..100]]);
}

fn open_sample(name: &str) -> Agent {
    let folder = tempdir().unwrap();
    let state = folder.path().join("state/test-host");
    fs::create_dir_all(&state).unwrap();
    fs::copy(format!("../tests/formats/{name}"), state.join("room.json")).unwrap();
    Agent::start_in(folder, derby(), &WORKSHOP)
}

#[test]
fn a_room_of_version_2_opens_with_its_hidden_race_and_removed_member() {
    let agent = open_sample("room-v2.json");
    let room = agent.room();
    let mut teacher = agent.connect();
    assert_eq!((&room["race"], &room["board"]), (&Value::Null, &json!([])));
    teacher.order(json!({"order": "restore", "member": room["desk"]["removed"][0]["id"]}));
    teacher.order(json!({"order": "show_race", "shown": true}));
    let room = agent.room();
    assert_eq!((&room["race"]["standings"][0]["name"], nicknames(&room["board"])), (&json!("fox"), vec!["fox"]));
}

const RATES: &str = "2-learning-rate";

impl Client {
    /// Reports on the lesson about rates, and waits until the room has taken that in.
    fn attempt(&mut self, question: &Value, guess: &str, stage: &str) {
        let right = ["Rate 0.1"];
        self.tell_room(
            json!({"order": "attempt", "lesson": RATES, "question": question, "guess": guess, "stage": stage, "right": right}),
        );
        self.send(json!({"type": "list"}));
        self.wait_for("runs", |_| true);
    }
}

fn counts(poll: &Value, kind: &str) -> Value {
    poll["choices"].as_array().unwrap().iter().map(|choice| choice[kind].clone()).collect()
}

#[test]
fn the_guesses_stay_hidden_until_they_are_revealed_and_outlast_a_kill() {
    let mut agent = Agent::start(&WORKSHOP);
    let [(mut fox, _), (mut owl, _), (mut hare, removed), _] =
        ["=fox", "owl", "hare", "mole"].map(|name| agent.admit(name));
    let mut teacher = agent.connect();
    let reveal = |revealed: &str| json!({"order": "reveal", "revealed": revealed});
    assert_says(&teacher.order(reveal("guesses"))["refusal"]["message"], "Send a lesson first");
    teacher.order(json!({"order": "send", "lesson": RATES}));
    let question = agent.room()["poll"]["question"].take();
    fox.attempt(&question, "Rate 0.1", "guessed");
    fox.attempt(&question, "Rate 10", "finished");
    fox.attempt(&question, "Rate 0.1", "finished");
    owl.attempt(&question, "Rate 10", "running");
    hare.attempt(&question, "Rate 0.1", "finished");
    for (question, guess) in [(&question, "Rate 7"), (&json!("Another?"), "Rate 10")] {
        let stale = json!({"order": "attempt", "lesson": RATES, "question": question, "guess": guess});
        assert_says(&owl.order(stale)["refusal"]["message"], "another version of this lesson");
    }
    assert_eq!(owl.order(reveal("answer"))["refusal"]["reason"], "forbidden");
    teacher.order(json!({"order": "remove", "member": removed}));
    teacher.order(json!({"order": "send", "lesson": RATES}));

    let seen_by_owl = |agent: &Agent| agent.knock("owl", &json!("0"), None).0.wait_for("room", |_| true)["poll"].take();
    let room = agent.room();
    let stages: Value = room["desk"]["members"].as_array().unwrap().iter().map(|each| each["stage"].clone()).collect();
    assert_eq!(stages, json!(["finished", "running", null]));
    assert_eq!([&room["poll"]["guessed"], &room["poll"]["finished"]], [2, 1]);
    assert_eq!((counts(&room["poll"], "guesses"), seen_by_owl(&agent)), (json!([null, null, null, null]), Value::Null));

    teacher.order(reveal("guesses"));
    agent.restart();
    let poll = seen_by_owl(&agent);
    assert_eq!(
        (counts(&poll, "guesses"), counts(&poll, "right")),
        (json!([0, 0, 0, 2]), json!([null, null, null, null]))
    );
    let mut teacher = agent.connect();
    teacher.order(reveal("answer"));
    assert_eq!(counts(&seen_by_owl(&agent), "right"), json!([0, 0, 1, 0]));

    teacher.order(json!({"order": "send", "lesson": "1-first-network"}));
    assert_eq!((&agent.room()["poll"]["guessed"], seen_by_owl(&agent)), (&json!(0), Value::Null));
    let csv = teacher.order(json!({"order": "export"}))["csv"].take();
    let rows = csv::Reader::from_reader(csv.as_str().unwrap().as_bytes()).into_records().map(Result::unwrap);
    let rows = rows.filter(|row| row[0].ends_with(" 1: How big a step?"));
    let rows: Vec<_> = rows.map(|row| [2, 5, 12, 13, 14, 15].map(|column| &row[column]).join("|")).collect();
    let spread = ["||Rate 0.00001||0|0", "||Rate 0.001||0|0", "||Rate 0.1||0|1", "||Rate 10||2|0"];
    let members = ["'=fox|finished|Rate 10|no||", "owl|running|Rate 10|||", "mole|no guess||||"];
    assert_eq!(rows, [&spread[..], &members].concat());
}

#[test]
fn a_changed_question_starts_a_new_poll_and_the_export_keeps_the_old_one() {
    let folder = tempdir().unwrap();
    let lesson = include_str!("../../../tests/formats/lesson-v1.md");
    fs::write(folder.path().join("mine.md"), lesson).unwrap();
    let agent = Agent::start(&[&WORKSHOP[..], &["--lessons", folder.path().to_str().unwrap()]].concat());
    let mut fox = agent.admit("fox").0;
    let mut teacher = agent.connect();
    teacher.order(json!({"order": "send", "lesson": "mine"}));
    fox.tell_room(
        json!({"order": "attempt", "lesson": "mine", "question": agent.room()["poll"]["question"], "guess": "Adam"}),
    );
    teacher.wait_for("room", |room| room["poll"]["guessed"] == 1);
    fs::write(folder.path().join("mine.md"), lesson.replace("\"Plain\"", "\"=1+1\"")).unwrap();
    teacher.order(json!({"order": "send", "lesson": "mine"}));
    assert_eq!(agent.room()["poll"]["guessed"], 0);
    let csv = teacher.order(json!({"order": "export"}))["csv"].take();
    assert_says(csv.as_str().unwrap(), r#""Adam","",1,0"#);
    assert_says(csv.as_str().unwrap(), r#""'=1+1","",0,0"#);
}

#[test]
fn a_room_of_version_3_opens_with_its_guesses() {
    let room = open_sample("room-v3.json").room();
    assert_eq!((counts(&room["poll"], "guesses"), &room["poll"]["finished"]), (json!([0, 0, 1, 1]), &json!(1)));
}
