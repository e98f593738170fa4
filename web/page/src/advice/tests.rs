//! Which results get advice, and what its fix does.

use derby_protocol::{Event, Record};
use derby_spec::presets;
use serde_json::{Value, json};

use super::diagnosis::{self, Advice, Reason};
use super::view::{Offer, offer};
use crate::app::Action;
use crate::app::tests::Page;
use crate::build::BuildAction;
use crate::build::draft::{self, Edit};
use crate::shell::Locks;

/// Judges a run of the first visit's net with these changes. It ends at this training loss, after these tests, each a
/// loss and an accuracy. They are spread evenly over the run.
fn advise(changes: &Value, training_loss: f64, tests: &[(f64, f64)]) -> Option<Advice> {
    let mut spec = presets::first_visit().to_value();
    for (pointer, value) in changes.as_object().unwrap() {
        draft::apply(&mut spec, Edit::Set(pointer.clone(), value.clone()));
    }
    let plan = draft::plan_of(&spec).unwrap();
    let steps = plan.total_steps();
    let evaluations = tests.iter().enumerate().map(|(index, (loss, accuracy))| {
        let step = steps * (index + 1) / tests.len();
        json!({"type": "evaluated", "step": step, "loss": loss, "correct": (1000.0 * accuracy) as usize, "total": 1000})
    });
    let progress = json!({"type": "progress", "losses": vec![training_loss; steps]});
    let closing = json!({"type": if tests.is_empty() { "diverged" } else { "finished" }});
    let events = [progress].into_iter().chain(evaluations).chain([closing]).enumerate();
    let record: Record = events.map(|(seq, kind)| Event::new(seq, serde_json::from_value(kind).unwrap())).collect();
    let advice = diagnosis::of_run(&plan, &record)?;
    draft::apply(&mut spec, Edit::Set(advice.fix.pointer.into(), advice.fix.value.clone()));
    assert!(draft::plan_of(&spec).is_some_and(|fixed| fixed != plan), "{advice:?} gives another net that can run");
    Some(advice)
}

#[test]
fn each_plain_reason_is_named_with_its_fix() {
    let sgd = |lr: f64| json!({"/optimizer": {"type": "sgd", "lr": lr, "momentum": 0.9}});
    let rising = [(0.63, 0.8), (0.39, 0.88), (0.45, 0.88), (0.45, 0.88), (0.46, 0.88)];
    let changed = |lr: f64| json!({"/version": 2, "/rate_changes": [{"step": 10, "lr": lr}]});
    for (changes, training_loss, tests, reason, fix) in [
        (sgd(1e30), 1e9, &[][..], Reason::Diverged, "Use learning rate 0.05"),
        (sgd(0.01), 1e9, &[], Reason::Diverged, "Use learning rate 0.001"),
        (json!({"/optimizer/lr": 1}), 2.3, &[(2.3, 0.11)], Reason::RateTooHigh, "Use learning rate 0.003"),
        (json!({"/optimizer/lr": 0.1}), 0.26, &[(0.37, 0.889)], Reason::RateTooHigh, "Use learning rate 0.003"),
        (sgd(10.0), 40.0, &[(50.0, 0.88)], Reason::RateTooHigh, "Use learning rate 0.05"),
        (changed(1e-6), 2.0, &[(2.0, 0.4)], Reason::RateTooLow, "Drop the changes of rate"),
        (changed(1.0), 2.3, &[(2.3, 0.11)], Reason::RateTooHigh, "Drop the changes of rate"),
        (json!({"/optimizer/lr": 1e-5}), 2.2, &[(2.2, 0.3)], Reason::RateTooLow, "Use learning rate 0.003"),
        (json!({"/batch_size": 2000}), 1.9, &[(1.8, 0.6)], Reason::FewSteps, "Use batches of 64"),
        (json!({"/data/train_limit": 1280}), 1.0, &[(1.0, 0.7)], Reason::FewSteps, "Train for 15 epochs"),
        (json!({"/data/train_limit": 320}), 2.0, &[(2.0, 0.5)], Reason::FewImages, "Train on 10,000 images"),
        (json!({"/epochs": 40}), 0.001, &rising, Reason::Overfitting, "Stop after 16 epochs"),
        (
            json!({"/epochs": 40, "/data/train_limit": 1000}),
            0.001,
            &rising,
            Reason::Overfitting,
            "Train on 10,000 images",
        ),
    ] {
        let advice = advise(&changes, training_loss, tests).map(|advice| (advice.reason, advice.fix.label));
        assert_eq!(advice, Some((reason, fix.into())), "{changes}");
    }
}

#[test]
fn a_symptom_without_a_cause_gets_no_advice_nor_does_a_cause_without_a_symptom() {
    let synthetic = json!({"shape": [1, 28, 28], "classes": 10, "train": 64, "test": 10});
    for (changes, training_loss, tests) in [
        (json!({}), 1.2, &[(1.2, 0.6)][..]),
        (json!({"/optimizer/lr": 0.05}), 0.1, &[(0.12, 0.96)]),
        (json!({"/optimizer/lr": 0.0001}), 0.3, &[(0.3, 0.92)]),
        (json!({"/optimizer/lr": 1e-5, "/init": "a".repeat(64)}), 1.0, &[(1.0, 0.7)]),
        (json!({"/batch_size": 2000}), 0.3, &[(0.3, 0.92)]),
        (json!({"/epochs": 40}), 0.001, &[(0.03, 0.99), (0.05, 0.99), (0.06, 0.99), (0.07, 0.99)]),
        (json!({"/epochs": 40}), 0.001, &[(0.4, 0.9), (0.3, 0.9), (0.3, 0.9), (0.5, 0.9)]),
        (json!({"/version": 2, "/data": {"synthetic": synthetic}}), 2.3, &[(2.3, 0.1)]),
    ] {
        assert_eq!(advise(&changes, training_loss, tests), None, "{changes}");
    }
}

#[test]
fn the_fix_is_offered_while_it_suits_the_net_in_the_editor() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.set("/optimizer/lr", 100);
    page.start();
    page.train(0, "a", 1e9, 1.0);
    assert_eq!(diagnosis::of_race(page.state.race.current.as_ref().unwrap()), None);
    page.emit(0, json!({"type": "diverged"}));
    let fix = diagnosis::of_race(page.state.race.current.as_ref().unwrap()).unwrap().fix;
    let offered =
        |page: &Page, locks: &Locks| offer(&fix, page.state.race.current.as_ref().unwrap(), &page.state.build, locks);
    let locked = Locks { locked: vec![derby_protocol::catalogue::Part::Optimizer], hidden: Vec::new() };
    assert_eq!([offered(&page, &Locks::default()), offered(&page, &locked)], [Some(Offer::Open), None]);
    page.set(fix.pointer, fix.value.clone());
    assert_eq!(offered(&page, &Locks::default()), Some(Offer::Taken));
    page.act(Action::Build(BuildAction::ChoosePreset(presets::find("lenet").unwrap())));
    assert_eq!(offered(&page, &Locks::default()), None);
}
