//! What the page expects of a race before it starts.

use std::num::NonZeroUsize;

use derby_engine_cpu::CpuEngine;
use derby_spec::{Plan, presets};
use serde_json::json;

use crate::app::Action;
use crate::app::tests::Page;
use crate::build::BuildAction;
use crate::race::memory::Need;
use crate::race::view::forecast;
use crate::race::{CpuWorkers, RaceAction};
use crate::shell::{BrowserEngine, Snapshot};

fn choose(page: &mut Page, preset: &str) {
    page.act(Action::Build(BuildAction::ChoosePreset(presets::named(preset).unwrap())));
}

fn estimate(page: &Page) -> Option<String> {
    forecast::durations(page.state.races(), page.state.build.plan.as_ref().unwrap())
}

fn shortfalls(page: &Page) -> Vec<(String, usize)> {
    forecast::shortfalls(page.state.races(), page.state.build.plan.as_ref().unwrap())
}

#[test]
fn a_first_visit_has_no_forecast() {
    let page = Page::open("", true, true);
    assert_eq!((estimate(&page), shortfalls(&page)), (None, Vec::new()));
}

#[test]
fn a_guess_gives_way_to_the_speed_of_a_stopped_race_which_outlasts_a_reload() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, true);
    choose(&mut page, "resnet18");
    let guess = estimate(&page).unwrap();
    assert!(
        guess.contains("a step (a guess until")
            && guess.ends_with("unknown on agent/cpu until it has ended a race here.")
    );

    page.act(Action::Race(RaceAction::ToggleLane("agent/cpu".into())));
    page.start();
    page.emit(0, json!({"type": "started"}));
    page.emit(0, json!({"type": "progress", "losses": [7], "samples": 32, "train_seconds": 12}));
    page.emit(0, json!({"type": "cancelled"}));
    let measured = "Estimated time: about 20 min on browser/cpu, at 12 s a step (from its earlier races).";
    assert_eq!(estimate(&page).unwrap(), measured);
    let mut page = page.reload();
    assert_eq!(estimate(&page).unwrap(), measured);
    page.set("/epochs", 3);
    assert!(estimate(&page).unwrap().contains("about 60 min"));
}

#[test]
fn a_guess_counts_the_workers_that_have_a_core() {
    let guess = |workers, cores| {
        let mut page = Page::open("#lanes=browser/cpu", true, true);
        page.state.agents.browser.cores = cores;
        page.act(Action::Race(RaceAction::ChooseWorkers(CpuWorkers(Some(workers)))));
        choose(&mut page, "resnet18");
        let text = estimate(&page).unwrap();
        text.split_once(" s a step").unwrap().0.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    assert!((1.6..2.1).contains(&(guess(1, 8) / guess(2, 8))));
    assert_eq!(guess(2, 1), guess(1, 1));
}

#[test]
fn stored_speeds_of_version_1_are_read_and_the_nearest_net_counts() {
    let speeds = Some(include_str!("../../../../../tests/formats/page-speeds-v1.json").into());
    let mut page = Page::load("#lanes=browser/cpu", Snapshot { speeds, ..Snapshot::default() }, true);
    choose(&mut page, "resnet18");
    assert!(estimate(&page).unwrap().contains("at 16 s a step (from its earlier races)"), "{:?}", estimate(&page));
}

#[test]
fn a_batch_that_cannot_fit_gets_the_need_the_room_and_the_largest_that_can() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, true);
    choose(&mut page, "resnet50");
    page.set("/batch_size", 256);
    let [(text, largest)] = &shortfalls(&page)[..] else { panic!("an agent knows its own memory") };
    assert!(
        text.starts_with("This will not fit browser/cpu: a batch of 256 needs about ")
            && text.contains("the lane has room for 2.0 GiB")
    );
    page.set("/batch_size", largest + 1);
    assert_eq!(shortfalls(&page)[0].1, *largest);
    page.set("/batch_size", *largest);
    assert_eq!(shortfalls(&page), []);
}

#[test]
fn a_net_whose_parameters_alone_are_too_many_fits_at_no_batch() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    choose(&mut page, "gaudi-mlp");
    page.set("/layers/1/units", 400_000);
    assert!(matches!(&shortfalls(&page)[..], [(text, 0)] if text.contains("Not even a batch of 1")));
    assert_eq!(estimate(&page), None);
}

#[test]
fn a_software_gpu_has_the_computers_memory_and_a_card_has_only_its_buffers_limit() {
    let warning = |software_gpu, batch: usize| {
        let mut page = Page::open("#lanes=browser/gpu", software_gpu, true);
        choose(&mut page, "resnet50");
        page.set("/batch_size", batch);
        shortfalls(&page).pop().unwrap_or_default()
    };
    assert_eq!(warning(true, 32).0, "");
    assert!(warning(true, 256).0.contains("this computer has room for 8.0 GiB"));
    assert!(warning(false, 256).0.ends_with("A browser cannot tell how much is free."));
    // The largest output is 256×56×56 floats.
    assert!(
        matches!(warning(false, 512), (text, 334) if text.contains("one of the GPU's buffers has room for 1.0 GiB"))
    );
}

#[test]
fn the_estimate_of_a_deep_nets_memory_is_a_little_above_the_cpu_engines_own_count() {
    for preset in ["resnet18", "resnet50"] {
        let plan = Plan::among(presets::named(preset).unwrap().spec(), &[]).unwrap();
        let counted = CpuEngine::memory_needed(&plan, NonZeroUsize::MIN);
        for batch in [16, 256] {
            let ratio = Need::of(BrowserEngine::Cpu, plan.spec()).at(batch) as f64 / counted(batch) as f64;
            assert!((1.0..1.35).contains(&ratio), "{preset} at {batch}: {ratio}");
        }
    }
}
