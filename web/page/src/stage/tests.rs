//! The first screen: what it asks the studio, how it plays a race back, and how its diagram edits the net.

use derby_spec::presets;
use derby_studio::{Answer, Gallery, Input, Look, Question, Scene};
use serde_json::{Value, json};

use super::action::StageAction;
use super::columns::Row;
use super::editing;
use crate::app::Action;
use crate::app::tests::Page;
use crate::build::BuildAction;
use crate::build::draft::Edit;
use crate::inspect::InspectAction;
use crate::race::RaceAction;
use crate::shell::{Effect, Tab};

impl Page {
    /// Answers the first screen's questions until it has none, and returns the looks that it asked for.
    fn looks(&mut self) -> Vec<Look> {
        let mut looks = Vec::new();
        while let Some(index) = self.staged.iter().position(|effect| matches!(effect, Effect::Ask(..))) {
            let Effect::Ask(question, _) = self.staged.remove(index) else { unreachable!() };
            let answer = match &question {
                Question::Look(_, look) => {
                    looks.push(look.clone());
                    Answer::Scene(Scene::default())
                }
                _ => Answer::Gallery(Gallery::default()),
            };
            self.act(Action::Answered(question, Ok(answer)));
        }
        looks
    }

    /// Lets at most so many ticks pass, and returns the weights that were looked at meanwhile.
    fn play(&mut self, ticks: usize) -> Vec<String> {
        let mut looks = self.looks();
        for _ in 0..ticks {
            let Some(index) = self.staged.iter().position(|effect| *effect == Effect::TickStage) else { break };
            self.staged.remove(index);
            self.act(Action::Stage(StageAction::Tick));
            looks.extend(self.looks());
        }
        looks.into_iter().filter_map(|look| look.weights).collect()
    }

    /// Has a lane take four steps in so many seconds, with a snapshot after each of the first three.
    fn snap(&mut self, lane: usize, seconds: f64) {
        self.emit(lane, json!({"type": "started"}));
        self.emit(lane, json!({"type": "progress", "losses": [1, 1, 1, 1], "train_seconds": seconds}));
        let snapshot = |step: u8| json!({"step": step, "train_seconds": seconds * f64::from(step) / 4.0, "digest": format!("{lane}-{step}")});
        self.emit(lane, json!({"type": "snapshots", "snapshots": ([1, 2, 3].map(snapshot))}));
    }

    fn end(&mut self, lane: usize) {
        self.emit(lane, json!({"type": "finished", "weights": format!("{lane}-end")}));
    }

    fn layer_types(&self) -> String {
        self.state
            .build
            .spec()
            .unwrap()
            .net()
            .iter()
            .filter(|layer| layer.depth() == 0)
            .map(|layer| layer.kind.name())
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn edit_diagram(&mut self, edit: impl FnOnce(&Row) -> Edit) {
        let edit = edit(&Row::of(self.state.build.spec().unwrap().net(), ""));
        self.act(Action::Build(BuildAction::TryEdit(edit)));
    }
}

fn raced() -> Page {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.looks();
    page.start();
    page.snap(0, 1.0);
    page.end(0);
    page
}

#[test]
fn before_start_the_pad_holds_a_digit_that_the_untrained_net_reads() {
    let mut page = Page::open("", true, true);
    let [first] = &page.looks()[..] else { panic!("one look") };
    assert!(first.weights.is_none() && matches!(&first.input, Input::Image(image) if image.contains(&255)));
    assert_eq!((&*first.layers, first.scored), (&[0, 2, 3, 5, 8, 9][..], 500));
    page.act(Action::Inspect(InspectAction::Pen { point: [3.0, 3.0], is_first: true }));
    assert_eq!(page.state.inspect.pad.drawing.strokes, [[[3.0, 3.0]]], "the first stroke replaces the example");
    page.looks();
    page.act(Action::Stage(StageAction::Feed(4)));
    assert_eq!(page.looks()[0].input, Input::Test(4));
    page.act(Action::Inspect(InspectAction::Wipe));
    assert_eq!(page.looks()[0].input, Input::Blank);
}

#[test]
fn a_race_that_is_over_at_once_is_played_back_snapshot_by_snapshot() {
    let mut page = raced();
    assert_eq!(page.play(99), ["0-1", "0-2", "0-3", "0-end"]);
    assert!(!page.staged.contains(&Effect::TickStage));
    page.act(Action::Stage(StageAction::Play));
    assert_eq!(page.play(2), ["0-1", "0-2"]);
}

#[test]
fn the_scrubber_holds_the_screen_and_the_mistakes_at_its_snapshot() {
    let mut page = raced();
    page.play(99);
    page.act(Action::Stage(StageAction::Scrub(2)));
    assert_eq!(page.play(99), ["0-2"]);
    page.act(Action::OpenTab(Tab::Mistakes));
    let model = page.state.inspect.model().unwrap();
    assert_eq!((&*model.digest, model.step), ("0-2", Some(2)));
    page.act(Action::Stage(StageAction::Scrub(4)));
    assert_eq!(page.state.inspect.model().unwrap().digest, "0-end");
}

#[test]
fn nothing_is_looked_at_in_the_first_seconds_of_a_lane_that_needs_every_core() {
    let mut page = Page::open("#lanes=agent/cpu,browser/cpu", true, true);
    page.looks();
    page.start();
    let agent = page.lanes().iter().position(|lane| lane.name == "agent/cpu").unwrap();
    page.snap(agent, 0.4);
    assert!(page.play(10).is_empty());
    page.end(agent);
    assert_eq!(page.play(1), [format!("{agent}-1")], "the playback begins as soon as the cores are free");
}

#[test]
fn a_computer_with_two_cores_watches_its_browser_in_leaps_and_plays_the_race_back_afterwards() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.state.agents.browser.cores = 2;
    page.looks();
    page.start();
    page.snap(0, 4.0);
    assert_eq!(page.play(20), ["0-3"]);
    page.end(0);
    assert_eq!(page.play(99), ["0-1", "0-2", "0-3", "0-end"]);
}

#[test]
fn lanes_that_took_turns_are_played_back_on_one_clock_until_the_slower_has_finished() {
    let mut page = Page::open("#lanes=agent/cpu,browser/cpu", true, true);
    page.start();
    let agent = page.lanes().iter().position(|lane| lane.name == "agent/cpu").unwrap();
    for (lane, seconds) in [(agent, 1.0), (1 - agent, 4.0)] {
        page.snap(lane, seconds);
        page.end(lane);
    }
    let timeline = page.state.stage.timeline(page.state.race.current.as_ref()).unwrap();
    let seconds: Vec<_> = timeline.moments.iter().map(|moment| moment.seconds).collect();
    assert_eq!((&seconds[..5], seconds.last()), (&[0.0, 0.25, 0.5, 0.75, 1.0][..], Some(&4.0)));
    assert_eq!([agent, 1 - agent].map(|lane| page.lanes()[lane].steps_at(1.0)), [4.0, 1.0]);
}

#[test]
fn a_pause_shows_the_net_as_it_is_now() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.looks();
    page.start();
    page.snap(0, 1.0);
    page.act(Action::Race(RaceAction::Control(derby_protocol::wire::Control::Pause)));
    assert_eq!(page.play(99), ["0-3"]);
}

#[test]
fn another_rate_keeps_the_trained_net_in_view_and_other_layers_do_not() {
    let mut page = raced();
    page.play(99);
    page.act(Action::Build(BuildAction::SetRate(0.1)));
    assert!(page.looks().is_empty());
    page.edit_diagram(|row| editing::resized(&row.columns[0], true).unwrap());
    assert_eq!(page.looks()[0].weights, None);
    assert_eq!(page.state.build.draft["layers"][0]["channels"], 16);
}

#[test]
fn every_layer_that_the_diagram_offers_fits_where_it_is_offered() {
    for name in ["quick", "softmax", "lenet", "cifar-sprint", "resnet18"] {
        let spec = presets::named(name).unwrap().spec();
        let row = Row::of(spec.net(), "");
        let hidden = row.columns[..row.columns.len() - 1].iter().map(|column| &column.layers);
        for (offer, edit) in hidden.chain([&row.leading]).flat_map(|layers| editing::offers(layers, spec.input_shape()))
        {
            let mut draft = spec.to_value();
            crate::build::draft::apply(&mut draft, edit.clone());
            // A pool or a convolution may leave too little, or other channels, for what comes later. That is then refused.
            let may_not_fit = offer == "Pooling";
            assert!(crate::build::draft::plan_of(&draft).is_some() || may_not_fit, "{name}: {edit:?}");
        }
    }
}

#[test]
fn a_column_goes_with_its_small_layers_but_leaves_its_flatten() {
    let mut page = Page::open("", true, true);
    page.edit_diagram(|row| editing::removed(&row.columns[3]));
    assert_eq!(page.layer_types(), "conv2d max_pool relu conv2d flatten linear relu linear");
    page.edit_diagram(|row| editing::removed(&row.columns[3]));
    assert_eq!(page.layer_types(), "conv2d max_pool relu conv2d flatten linear");
    page.act(Action::Build(BuildAction::Undo));
    assert_eq!(page.layer_types(), "conv2d max_pool relu conv2d flatten linear relu linear");
}

#[test]
fn a_change_that_would_break_the_net_is_refused_with_its_cause() {
    let mut page = Page::open("", true, true);
    let before: Value = page.state.build.draft.clone();
    page.edit_diagram(|_| editing::set("3", "kernel", 13));
    assert!(page.notice().contains("kernel 13"), "{}", page.notice());
    assert_eq!(page.state.build.draft, before);
}

#[test]
fn a_resnet_folds_into_its_four_groups_of_blocks_which_can_grow_and_shrink() {
    let mut page = Page::open("", true, true);
    page.act(Action::Build(BuildAction::ChoosePreset(presets::named("resnet50").unwrap())));
    let blocks = |page: &Page| -> Vec<_> {
        Row::of(page.state.build.spec().unwrap().net(), "")
            .columns
            .iter()
            .map(|column| column.blocks().count())
            .collect()
    };
    assert_eq!(blocks(&page), [0, 0, 3, 4, 6, 3, 0, 0]);
    page.edit_diagram(|row| editing::resized(&row.columns[2], true).unwrap());
    page.edit_diagram(|row| editing::resized(&row.columns[4], false).unwrap());
    assert_eq!(blocks(&page), [0, 0, 4, 4, 5, 3, 0, 0]);
}

#[test]
fn a_view_is_an_entry_of_the_history_and_going_back_keeps_the_net() {
    let mut page = Page::open("#view=Build", true, true);
    assert_eq!(page.state.shell.tab, Tab::Build);
    page.act(Action::OpenTab(Tab::Lab));
    assert_eq!(page.staged.last(), Some(&Effect::ShowView { tab: Tab::Lab, is_new_entry: true }));
    page.set("/epochs", 7);
    page.act(Action::ReturnTo(Tab::Build));
    assert_eq!(page.staged.last(), Some(&Effect::ShowView { tab: Tab::Build, is_new_entry: false }));
    assert_eq!(page.state.build.draft["epochs"], 7);
    page.follow("#view=lab&hide=lab");
    assert_eq!(page.state.shell.tab, Tab::Race);
}
