//! The loop's checkpoints: a run that goes on from one is the run that was never interrupted.

use derby_dataset::{BUILT_IN, Dataset};
use derby_engine_cpu::CpuEngine;
use derby_protocol::resume::Reported;
use derby_protocol::wire::Amendment;
use derby_protocol::{Device, Event, EventKind, Record};
use derby_spec::{Plan, Spec};
use derby_training::{Checkpoint, Host, Occasion, Order, Resume};
use serde_json::{Value, json};

/// Two epochs of four steps, the last of them short, with evaluations after 3, 4, 6 and 8.
fn spec() -> Value {
    let mut spec: Value = serde_json::from_str(include_str!("../../tests/conformance/moving.json")).unwrap();
    spec["version"] = 2.into();
    spec["data"] = json!({"synthetic": {"shape": [1, 8, 8], "classes": 10, "train": 14, "test": 8}});
    spec["batch_size"] = 4.into();
    spec["epochs"] = 2.into();
    spec["eval_every"] = 3.into();
    spec["target_accuracy"] = 0.01.into();
    spec
}

/// Takes single steps, and keeps each checkpoint with the number of events before it.
#[derive(Default)]
struct Keeper {
    events: Vec<Event>,
    checkpoints: Vec<(Vec<u8>, usize)>,
    /// The step at which the learning rate is changed.
    amends_at: Option<usize>,
    /// Whether it pauses before each step.
    pauses: bool,
}

impl Keeper {
    fn record(&self) -> Record {
        self.events.iter().cloned().collect()
    }

    fn train(mut self, spec: &Value, device: &str, resume: Resume) -> Self {
        let plan = Plan::among(Spec::read(spec.to_string()).unwrap(), BUILT_IN).unwrap();
        let data = Dataset::synthetic(&plan);
        let mut engine = CpuEngine::new(&plan, &data, Device::new(device, "", ""), 1.try_into().unwrap()).unwrap();
        pollster::block_on(derby_training::run_from(&plan, &data, &mut engine, &mut self, 0.0, resume));
        self
    }
}

impl Host for Keeper {
    fn emit(&mut self, event: Event) {
        assert_eq!(event.seq, self.events.len());
        self.events.push(event);
    }

    async fn stopped(&mut self) -> bool {
        false
    }

    async fn order(&mut self) -> Order {
        if self.pauses { Order::Pause } else { Order::Step }
    }

    async fn next_order(&mut self) -> Order {
        Order::Step
    }

    fn amendment(&mut self) -> Option<Amendment> {
        let amendment = Amendment { revision: 1, rate_changes: None, lr: Some(0.05) };
        (self.amends_at == Some(self.record().steps())).then_some(amendment)
    }

    fn wants_checkpoint(&mut self, _: Occasion) -> bool {
        true
    }

    fn store_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.push((checkpoint.to_bytes(), self.events.len()));
    }
}

fn from(bytes: &[u8]) -> Resume {
    Resume { checkpoint: Some(Checkpoint::from_bytes(bytes).unwrap()), ..Resume::default() }
}

fn test_losses(record: &Record) -> Vec<(usize, f64)> {
    record.evaluations.iter().map(|evaluated| (evaluated.step, evaluated.loss)).collect()
}

fn assert_same_from_every_checkpoint(spec: &Value) {
    let whole = Keeper::default().train(spec, "cpu", Resume::default());
    let wanted = whole.record();
    assert_eq!(whole.checkpoints.len(), 1 + 8 + 4);
    for (bytes, events) in &whole.checkpoints {
        let before: Record = whole.events[..*events].iter().cloned().collect();
        let rest = Keeper::default().train(spec, "cpu", from(bytes)).record();
        assert_eq!([&before.losses[..], &rest.losses].concat(), wanted.losses);
        // A finished run shows its last evaluation again.
        assert_eq!(test_losses(&rest), test_losses(&wanted)[before.evaluations.len().min(3)..]);
        assert_eq!((rest.first_step, rest.samples, &rest.moved), (before.losses.len(), 28, &None));
        assert!(rest.train_seconds >= before.train_seconds && rest.eval_seconds >= before.eval_seconds);
        assert!(before.time_to_target().is_none_or(|seconds| rest.time_to_target() == Some(seconds)));
    }
}

#[test]
fn from_every_checkpoint_the_rest_of_the_run_is_the_same() {
    assert_same_from_every_checkpoint(&spec());
}

/// The CPU engine trains this net in its other way.
#[test]
fn so_it_is_with_residuals_augmentation_and_a_schedule() {
    let conv = json!({"type": "conv2d", "channels": 32, "kernel": 3, "padding": 1});
    let block = json!({"type": "residual", "layers": [conv, {"type": "batch_norm"}, {"type": "relu"}]});
    let mut spec = spec();
    spec["layers"] =
        json!([conv, block, {"type": "global_avg_pool"}, {"type": "flatten"}, {"type": "linear", "units": 10}]);
    spec["augment"] = json!({"flip": true});
    spec["schedule"] = json!({"type": "cosine"});
    spec["optimizer"] = json!({"type": "sgd", "lr": 0.01, "momentum": 0.9});
    assert_same_from_every_checkpoint(&spec);
}

#[test]
fn whatever_was_reported_is_redone_silently() {
    let amending = |events: &[Event]| Keeper { events: events.into(), amends_at: Some(2), ..Keeper::default() };
    let whole = amending(&[]).train(&spec(), "cpu", Resume::default());
    let wanted = whole.record();
    assert_ne!(wanted.losses, Keeper::default().train(&spec(), "cpu", Resume::default()).record().losses);
    // The last of these checkpoints is ahead of most cuts.
    let checkpoints =
        [None, Some(1), Some(4), Some(11)].map(|index| index.map(|index: usize| &whole.checkpoints[index].0));
    for cut in 1..whole.events.len() {
        for bytes in checkpoints {
            let reported: Reported = whole.events[..cut].iter().collect();
            let resume = Resume { reported, ..bytes.map(|bytes| from(bytes)).unwrap_or_default() };
            let again = amending(&whole.events[..cut]).train(&spec(), "cpu", resume);
            let got = again.record();
            assert_eq!((&got.losses, test_losses(&got)), (&wanted.losses, test_losses(&wanted)), "{cut}");
            let count = |is: fn(&EventKind) -> bool| again.events.iter().filter(|event| is(&event.kind)).count();
            assert_eq!(count(|kind| matches!(kind, EventKind::Started(_) | EventKind::Restored(_))), 1);
            assert_eq!(count(|kind| matches!(kind, EventKind::Amended(_))), 1);
            assert!(got.clock.is_sorted_by(|a, b| a.1 <= b.1) && got.samples == 28);
        }
    }
}

#[test]
fn redoing_takes_checkpoints_from_which_the_same_run_goes_on() {
    let whole = Keeper::default().train(&spec(), "cpu", Resume::default());
    let seen = &whole.events[..whole.checkpoints[9].1];
    let watched = || Keeper { events: seen.into(), ..Keeper::default() };
    let reported = || seen.iter().collect::<Reported>();
    let redone = watched().train(&spec(), "cpu", Resume { reported: reported(), ..Resume::default() });
    let is_midway = |bytes: &&Vec<u8>| (1..reported().steps).contains(&Checkpoint::from_bytes(bytes).unwrap().step());
    let midway = redone.checkpoints.iter().map(|(bytes, _)| bytes).find(is_midway).unwrap();
    let got = watched().train(&spec(), "cpu", Resume { reported: reported(), ..from(midway) }).record();
    assert_eq!((&got.losses, test_losses(&got)), (&whole.record().losses, test_losses(&whole.record())));
    assert!(got.clock.is_sorted_by(|a, b| a.1 <= b.1) && got.samples == 28);
}

#[test]
fn no_checkpoint_of_a_paused_run_lacks_its_steps_evaluation() {
    let stepped = Keeper { pauses: true, ..Keeper::default() }.train(&spec(), "cpu", Resume::default());
    let steps = stepped.checkpoints.iter().map(|(bytes, _)| Checkpoint::from_bytes(bytes).unwrap().step());
    assert!(steps.eq(0..=8));
    let before: Record = stepped.events[..stepped.checkpoints[3].1].iter().cloned().collect();
    assert_eq!(before.evaluations.len(), 1);
}

#[test]
fn a_move_is_not_reported_again_after_an_interruption() {
    let whole = Keeper::default().train(&spec(), "gpu:0", Resume::default());
    let middle = &whole.checkpoints[3].0;
    let there = Keeper::default().train(&spec(), "cpu", from(middle));
    let seen = &there.events[..there.checkpoints[2].1];
    let resume = Resume { reported: seen.iter().collect(), ..from(middle) };
    let again = Keeper { events: seen.into(), ..Keeper::default() }.train(&spec(), "cpu", resume);
    assert_eq!(again.events.iter().filter(|event| matches!(event.kind, EventKind::Restored(_))).count(), 1);
}

#[test]
fn a_run_that_has_moved_or_was_uploaded_says_so_for_good() {
    let whole = Keeper::default().train(&spec(), "gpu:0", Resume::default());
    let [first, middle, last] = [0, 3, 12].map(|index| &whole.checkpoints[index].0);
    let moved = |device, resume| Keeper::default().train(&spec(), device, resume).record().moved;
    // An equal card is no move, and nor is a device that trains all steps or none.
    assert_eq!([moved("gpu:1", from(middle)), moved("cpu", from(first)), moved("cpu", from(last))], [None, None, None]);
    assert!(moved("gpu:0@bf16", from(middle)).is_some());
    assert!(moved("gpu:0", Resume { is_uploaded: true, ..from(first) }).unwrap().contains("uploaded"));

    let there = Keeper::default().train(&spec(), "cpu", from(middle));
    let said = there.record().moved.unwrap();
    assert!(said.starts_with("It moved from gpu (") && said.ends_with("at step 3, so it is not ranked."), "{said}");
    assert_eq!(moved("cpu", from(&there.checkpoints[2].0)), Some(said));
    assert_eq!(derby_protocol::race::standings(&[&there.record()])[0].rank, None);
}

#[test]
fn no_cut_or_changed_byte_goes_unnoticed() {
    let mut spec = spec();
    spec["layers"] = json!([{"type": "avg_pool", "size": 8}, {"type": "flatten"}, {"type": "linear", "units": 10}]);
    let (bytes, _) = Keeper::default().train(&spec, "cpu", Resume::default()).checkpoints.remove(2);
    for at in 0..bytes.len() {
        assert!(Checkpoint::from_bytes(&bytes[..at]).unwrap_err().to_string().contains("cut short"));
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(Checkpoint::from_bytes(&changed).is_err(), "{at}");
    }
    assert!(Checkpoint::from_bytes(&[&bytes[..], b"\n"].concat()).is_err());
}
