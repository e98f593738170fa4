//! A user's own engines and hosts, driven by the real loop.

use std::num::NonZeroUsize;
use std::ops::Range;

use derby_dataset::{Dataset, PIXELS, Samples};
use derby_engine_cpu::CpuEngine;
use derby_protocol::event::{DeviceUsage, Placement, Rank};
use derby_protocol::{Device, Event, EventKind, Record};
use derby_spec::{DataSize, Plan, Spec, Weights};
use derby_training::{Engine, EngineError, Host, Order, Step, Trial, run};
use pollster::block_on;

const SPEC: &str = r#"{
    "layers": [{ "type": "flatten" }, { "type": "linear", "units": 3 }],
    "optimizer": { "type": "sgd", "lr": 0.001, "momentum": 0 },
    "batch_size": 8,
    "epochs": 2
}"#;
const CLASSES: usize = 3;
const LINEAR: usize = 1;

/// Softmax regression for `SPEC`. It has only the methods that release 1 requires.
struct Softmax<'a> {
    pixel_values: [f32; 256],
    data: &'a Dataset,
    weights: Weights,
}

impl Softmax<'_> {
    fn input(&self, part: &Samples, sample: usize) -> [f32; PIXELS] {
        part.images()[sample].map(|pixel| self.pixel_values[usize::from(pixel)])
    }

    fn logits(&self, input: &[f32; PIXELS]) -> [f32; CLASSES] {
        let [weight, bias] = self.weights.layer(LINEAR) else { panic!("a linear layer has two tensors") };
        std::array::from_fn(|class| {
            bias.values[class] + weight.values[class * PIXELS..].iter().zip(input).map(|(w, x)| w * x).sum::<f32>()
        })
    }

    fn step(&mut self, step: &Step<'_>) -> f32 {
        let share = 1.0 / step.samples.len() as f32;
        let mut updated = self.weights.clone();
        let mut loss = 0.0;
        for &sample in step.samples {
            let input = self.input(self.data.train(), sample as usize);
            let label = usize::from(self.data.train().labels()[sample as usize]);
            let odds = self.logits(&input).map(f32::exp);
            let chances = odds.map(|each| each / odds.iter().sum::<f32>());
            loss -= share * chances[label].ln();
            for (class, chance) in chances.into_iter().enumerate() {
                let change = step.learning_rate as f32 * share * (chance - f32::from(class == label));
                let row = &mut updated.values_mut(LINEAR, 0)[class * PIXELS..];
                row.iter_mut().zip(input).for_each(|(weight, x)| *weight -= change * x);
                updated.values_mut(LINEAR, 1)[class] -= change;
            }
        }
        self.weights = updated;
        loss
    }
}

impl Engine for Softmax<'_> {
    fn device(&self) -> Device {
        Device::new("own", "A user's device", "softmax")
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        Ok(steps.iter().map(|step| self.step(step)).collect())
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        Ok(samples.flat_map(|sample| self.logits(&self.input(self.data.test(), sample))).collect())
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        Ok(self.weights.clone())
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.weights = weights.clone();
        Ok(())
    }
}

/// A wrapper around the CPU engine, which has every optional method of release 1 too.
struct Wrapper<'a>(CpuEngine<'a>);

impl Engine for Wrapper<'_> {
    fn device(&self) -> Device {
        self.0.device()
    }

    async fn train(&mut self, steps: &[Step<'_>]) -> Result<Vec<f32>, EngineError> {
        self.0.train(steps).await
    }

    async fn predict(&mut self, samples: Range<usize>) -> Result<Vec<f32>, EngineError> {
        self.0.predict(samples).await
    }

    async fn weights(&mut self) -> Result<Weights, EngineError> {
        self.0.weights().await
    }

    async fn reset(&mut self, weights: &Weights) -> Result<(), EngineError> {
        self.0.reset(weights).await
    }

    fn is_warm_at_any_size(&self) -> bool {
        true
    }

    fn ranks(&self) -> Vec<Rank> {
        vec![Rank::default(); 2]
    }

    fn placement(&self) -> Vec<Placement> {
        vec![Placement::new("loss", "host")]
    }

    fn communication_seconds(&self) -> Option<f64> {
        Some(0.25)
    }

    async fn usage(&mut self) -> Result<Vec<DeviceUsage>, EngineError> {
        Ok(vec![DeviceUsage::default()])
    }
}

/// A host with only the methods that release 1 requires.
#[derive(Default)]
struct Recorder(Record);

impl Host for Recorder {
    fn emit(&mut self, event: Event) {
        self.0.apply(event);
    }

    async fn stopped(&mut self) -> bool {
        false
    }
}

/// A host that pauses, takes three single steps, and stops.
#[derive(Default)]
struct Stepper(Record);

impl Host for Stepper {
    fn emit(&mut self, event: Event) {
        self.0.apply(event);
    }

    async fn stopped(&mut self) -> bool {
        false
    }

    async fn order(&mut self) -> Order {
        Order::Pause
    }

    async fn next_order(&mut self) -> Order {
        assert!(self.0.paused);
        if self.0.losses.len() < 3 { Order::Step } else { Order::Stop }
    }
}

fn plan_and_data() -> (Plan, Dataset) {
    let plan = Plan::new(Spec::parse(SPEC).unwrap(), DataSize::new(30, 9, CLASSES)).unwrap();
    let data = Dataset::synthetic(&plan);
    (plan, data)
}

fn wrapper<'a>(plan: &'a Plan, data: &'a Dataset) -> Wrapper<'a> {
    Wrapper(CpuEngine::new(plan, data, Device::new("cpu", "A processor", "cpu"), NonZeroUsize::MIN).unwrap())
}

fn record(plan: &Plan, data: &Dataset, mut engine: impl Engine) -> Record {
    let mut host = Recorder::default();
    let closing = block_on(run(plan, data, &mut engine, &mut host, 0.0));
    assert!(matches!(closing, EventKind::Finished(_)), "{closing:?}");
    host.0
}

#[test]
fn a_users_engine_trains_like_the_cpu_engine() {
    let (plan, data) = plan_and_data();
    let weights = Weights::initial(plan.spec());
    let own = record(&plan, &data, Softmax { pixel_values: plan.spec().pixel_values(), data: &data, weights });
    let cpu = record(&plan, &data, wrapper(&plan, &data).0);
    assert_eq!((own.losses.len(), own.evaluations.len()), (8, cpu.evaluations.len()));
    assert!(own.losses.iter().zip(&cpu.losses).all(|(a, b)| (a - b).abs() < 5e-5), "{own:?}\n{cpu:?}");
    assert_eq!(own.evaluations.last().unwrap().confusion, cpu.evaluations.last().unwrap().confusion);
    assert_eq!(own.started.unwrap().device.engine, "softmax");
}

#[test]
fn a_users_optional_methods_reach_the_events() {
    let (plan, data) = plan_and_data();
    let record = record(&plan, &data, wrapper(&plan, &data));
    assert_eq!((record.communication_seconds(), record.usage.len()), (Some(0.25), 1));
    let started = record.started.unwrap();
    assert_eq!((started.ranks.len(), started.placement), (2, vec![Placement::new("loss", "host")]));
}

#[test]
fn a_users_engine_can_pass_the_trial() {
    let trial = Trial::default();
    block_on(trial.verify(&mut wrapper(&trial.plan, &trial.data))).unwrap();
}

#[test]
fn a_users_host_pauses_steps_and_stops_a_run() {
    let (plan, data) = plan_and_data();
    let mut host = Stepper::default();
    let closing = block_on(run(&plan, &data, &mut wrapper(&plan, &data), &mut host, 0.0));
    assert!(matches!(&closing, EventKind::Cancelled(notice) if notice.step == Some(3)), "{closing:?}");
    assert_eq!(host.0.losses, record(&plan, &data, wrapper(&plan, &data)).losses[..3]);
}
