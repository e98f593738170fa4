//! What is stored of lessons, and what their runs and the reader's are called.

use derby_spec::presets;
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page, catalogue};
use crate::build::BuildAction;
use crate::build::draft::Edit;
use crate::build::text;
use crate::history::HistoryAction;
use crate::lessons::LessonAction;
use crate::race::RaceAction;
use crate::race::view::wording;
use crate::shell::{Effect, Purpose, Snapshot};
use crate::sweep::SweepAction;

fn hint(page: &Page) -> &'static str {
    super::view::trial::hint(&page.state.lessons, page.state.races(), false)
}

fn guessed(link: &str) -> Page {
    let mut page = Page::load_with(catalogue(), &format!("{link}&lesson=rates&token=abc"), Snapshot::default(), true);
    page.welcome(true);
    page.act(Action::Lesson(LessonAction::Guess(0)));
    page
}

fn finished(link: &str) -> Page {
    let mut page = guessed(link);
    page.act(Action::Lesson(LessonAction::Run));
    for _ in 0..2 {
        page.complete();
    }
    assert!(is_checked(&page));
    page
}

fn is_checked(page: &Page) -> bool {
    page.state.lessons.guess == Some(0) && page.state.lessons.check.is_some()
}

#[test]
fn a_finished_lesson_outlasts_a_reload_a_bare_link_and_another_lesson() {
    let mut page = finished("#lanes=browser/cpu").reload();
    assert!(is_checked(&page) && is_checked(&page.new_tab("")) && is_checked(&page.new_tab("#lesson=rates")));
    page.act(Action::Lesson(LessonAction::Open("other".into())));
    assert!(!is_checked(&page));
    page.act(Action::Lesson(LessonAction::Open("rates".into())));
    assert!(is_checked(&page));
    page.act(Action::Lesson(LessonAction::StartOver));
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
        assert!(is_checked(&page) && page.state.race.current.is_some() && page.state.build.draft["seed"] == 7);
    }
}

#[test]
fn the_move_to_https_takes_the_lesson_and_a_net_with_an_error_along() {
    let mut page = finished("#lanes=browser/cpu");
    page.set("/epochs", "many");
    page.act(Action::SwitchScheme);
    let [Effect::Navigate(link)] = &page.effects[..] else { panic!("{:?}", page.effects) };
    let there = Page::load_with(catalogue(), link.split_once('#').unwrap().1, Snapshot::default(), true);
    assert!(is_checked(&there) && !there.state.address.contains("work="));
    assert_eq!(there.state.build.draft, page.state.build.draft);
}

#[test]
fn a_changed_run_loses_the_lessons_name_for_it() {
    let typed = |page: &Page, lr| text::pretty(&page.state.build.draft).replace("\"lr\": 10.0", lr);
    let page = finished("#lanes=browser/cpu");
    let ways = [
        vec![Action::Build(BuildAction::Edit(Edit::Set("/optimizer/lr".into(), 0.001.into())))],
        vec![
            Action::Lesson(LessonAction::Leave),
            Action::Build(BuildAction::Edit(Edit::AddLayer(json!({"type": "relu"})))),
        ],
        vec![
            Action::Build(BuildAction::TypeJson(typed(&page, "\"lr\": 0.1"))),
            Action::Build(BuildAction::TypeJson(typed(&page, "\"lr\": 0.12"))),
        ],
        vec![Action::Build(BuildAction::ChooseSubset(Some((100, 100))))],
        vec![Action::Sweep(SweepAction::Type("0.001 0.01".into())), Action::Sweep(SweepAction::Run)],
    ];
    for actions in ways {
        let mut page = page.new_tab("");
        page.welcome(true);
        assert_eq!(page.state.build.draft["name"], "Rate 10");
        actions.into_iter().for_each(|action| page.act(action));
        page.act(Action::Race(RaceAction::Start));
        let race = page.state.race.current.unwrap();
        assert!(race.name.starts_with("Your experiment"), "{}", race.name);
        assert_eq!(race.plan.spec().name(), Some("Your experiment"));
    }
}

#[test]
fn a_name_that_the_reader_gives_stays() {
    let mut page = finished("#lanes=browser/cpu");
    page.set("/name", "Rate 0.1");
    page.set("/epochs", 2);
    assert_eq!(page.state.build.draft["name"], "Rate 0.1");
}

#[test]
fn a_lesson_whose_last_run_diverges_says_that_it_is_over() {
    let mut page = guessed("#lanes=agent/cpu");
    page.act(Action::Lesson(LessonAction::Run));
    page.complete();
    page.emit(0, json!({"type": "diverged"}));
    assert!(
        wording::status(&page.state.race_view())
            .starts_with("The lesson's runs are over. The last was Rate 10. It diverged")
    );
}

#[test]
fn the_button_always_says_why_it_cannot_be_pressed() {
    let mut page = guessed("#lanes=agent/cpu");
    let toggle = || Action::Race(RaceAction::ToggleLane("agent/cpu".into()));
    let pause = Action::Race(RaceAction::Control(derby_protocol::wire::Control::Pause));
    for (actions, words) in [
        (vec![toggle()], "Tick at least one lane"),
        (vec![toggle(), Action::Race(RaceAction::Start)], "A race is on"),
        (vec![Action::Lesson(LessonAction::StartOver)], "Make your guess"),
    ] {
        actions.into_iter().for_each(|action| page.act(action));
        assert!(hint(&page).starts_with(words), "{}", hint(&page));
    }
    page.finish(0);
    [LessonAction::Guess(1), LessonAction::Run].into_iter().for_each(|action| page.act(Action::Lesson(action)));
    assert_eq!(hint(&page), "It is running.");
    page.act(pause);
    assert_eq!(hint(&page), "It is paused.");
    page.act(Action::Race(RaceAction::Stop));
    page.lose(HOME);
    assert!(hint(&page).ends_with("Run the lesson again."));
}

#[test]
fn a_locked_part_stays_by_whatever_way_it_is_changed() {
    let mut page = Page::load("#lock=Layers,nonsense&hide=epochs", Snapshot::default(), true);
    let before = page.state.build.draft.clone();
    for action in [
        Action::Build(BuildAction::Edit(Edit::RemoveLayer("2".into()))),
        Action::Build(BuildAction::Edit(Edit::Set("/epochs".into(), 9.into()))),
        Action::Build(BuildAction::ChoosePreset(presets::find("lenet").unwrap())),
        Action::Build(BuildAction::TypeJson("{}".into())),
    ] {
        page.act(action);
        assert_eq!(page.state.build.draft, before);
    }
    page.act(Action::Build(BuildAction::Edit(Edit::Set("/batch_size".into(), 9.into()))));
    assert!(matches!(&page.effects[..], [Effect::SetFragment(link)] if link.ends_with("&lock=layers&hide=epochs")));
}

#[test]
fn another_race_cuts_a_stalled_lesson_short_and_is_not_taken_for_its_run() {
    let mut page = guessed("#lanes=agent/cpu");
    page.act(Action::Lesson(LessonAction::Run));
    page.lose(HOME);
    assert_eq!(hint(&page), "It is waiting for an agent that is out of reach.");
    page.act(Action::Race(RaceAction::ToggleLane("browser/cpu".into())));
    page.act(Action::Race(RaceAction::Start));
    page.complete();
    assert!(!page.state.races().is_racing() && page.state.lessons.check.is_none());
    assert!(hint(&page).ends_with("Run the lesson again."));
}

#[test]
fn the_card_says_which_run_is_on_and_how_far_all_are() {
    let progress = |page: &Page| super::view::trial::progress(&page.state.lessons, page.state.races());
    let mut page = guessed("#lanes=agent/cpu");
    page.act(Action::Lesson(LessonAction::Run));
    page.complete();
    assert_eq!(progress(&page), Some((" Run 2 of 2: Rate 10".into(), 0.5)));
    page.complete();
    assert_eq!(progress(&page), None);
}

#[test]
fn a_lessons_scale_lasts_until_it_is_left() {
    let mut page = guessed("#lanes=browser/cpu");
    page.state.catalogue.lessons[1].log_scale = Some(false);
    page.act(Action::Lesson(LessonAction::Open("other".into())));
    let mut page = page.reload();
    assert!(!page.state.race.chart.logarithmic);
    page.act(Action::Lesson(LessonAction::Leave));
    assert!(page.state.race.chart.logarithmic);
}

#[test]
fn the_glossary_has_every_term_that_a_built_in_lesson_marks() {
    let mut terms = 0;
    for file in std::fs::read_dir("../../assets/lessons").unwrap().flatten().filter(|file| file.path().is_file()) {
        let text = std::fs::read_to_string(file.path()).unwrap().replace('\n', " ");
        for (at, mark) in text.match_indices("](term:") {
            let words = text[..at].rsplit('[').next().unwrap();
            let name = text[at + mark.len()..].split(')').next().unwrap();
            let name = if name.is_empty() { words.into() } else { name.replace('-', " ") };
            // One with a meaning of its own needs no glossary.
            assert!(name.contains('"') || crate::ui::term_for(words, &name) != yew::Html::from(words), "{name}");
            terms += 1;
        }
    }
    assert!(terms > 20);
}

#[test]
fn a_lesson_goes_on_through_a_reload_with_the_runs_that_it_has_done() {
    let mut page = guessed("#lanes=browser/cpu");
    page.act(Action::Lesson(LessonAction::Run));
    let (entry, file) = page.complete();
    page.download();
    let mut page = page.reload();
    page.welcome(true);
    page.act(Action::History(HistoryAction::Read(Some(entry.id), Purpose::Reload(Some(0)), Ok(Box::new(file)))));
    page.take_up(Vec::new());
    assert!(page.state.lessons.is_running() && page.race_name() == "Rate 10");
    page.complete();
    assert!(is_checked(&page) && !page.state.lessons.was_cut_short);
}
