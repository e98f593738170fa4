//! How many workers `browser/cpu` takes.

use derby_spec::{Plan, presets};

use crate::app::Action;
use crate::app::tests::Page;
use crate::build::draft;
use crate::race::{CpuWorkers, RaceAction};

fn plan(preset: &str, batch_size: usize) -> Plan {
    let mut spec = presets::named(preset).unwrap().spec().to_value();
    spec["batch_size"] = batch_size.into();
    draft::plan_of(&spec).unwrap()
}

#[test]
fn the_automatic_number_grows_with_the_work_and_leaves_cores_to_the_page() {
    for (preset, batch_size, wanted) in [
        ("softmax", 64, [1, 1, 1, 1, 1, 1]),
        ("lenet", 4, [1, 1, 1, 1, 1, 1]),
        ("lenet", 64, [1, 1, 2, 2, 4, 8]),
        ("cifar-sprint", 64, [1, 1, 2, 2, 4, 8]),
        ("resnet50", 8, [1, 1, 2, 2, 2, 2]),
    ] {
        let plan = plan(preset, batch_size);
        assert_eq!([0, 1, 2, 4, 8, 16].map(|cores| CpuWorkers(None).count(&plan, cores)), wanted, "{preset}");
    }
}

#[test]
fn a_chosen_number_is_kept_within_the_cores_and_the_batch() {
    let count = |text, batch_size| CpuWorkers::read(Some(text)).count(&plan("softmax", batch_size), 8);
    assert_eq!(["3", "99", "0", "-2", "auto", ""].map(|text| count(text, 64)), [3, 8, 1, 1, 1, 1]);
    assert_eq!(count("8", 5), 5);
}

#[test]
fn the_choice_outlasts_the_page() {
    let mut page = Page::open("", true, true);
    page.act(Action::Race(RaceAction::ChooseWorkers(CpuWorkers(Some(2)))));
    assert_eq!(page.storage.workers.as_deref(), Some(include_str!("../../../../../tests/formats/page-workers-v1.txt")));
    assert_eq!(page.reload().state.race.cpu_workers, CpuWorkers(Some(2)));
}
