//! Replicas on threads that share nothing but channels, as Web Workers do.

use std::sync::mpsc::{Receiver, Sender, channel};

use derby_dataset::Dataset;
use derby_spec::Plan;
use derby_training::{Engine, EngineError, Epoch, Order};
use fearless_simd::Level;
use pollster::block_on;

use super::conformance::{assert_conforms, cases};
use super::{prepare, read, train};
use crate::method::Method;
use crate::replicas::Replica;
use crate::{CpuEngine, Leader, Link};

#[derive(Default)]
struct Channels {
    rank: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Vec<Receiver<Vec<u8>>>,
}

impl Link for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.senders.len()
    }

    fn send(&self, to: usize, message: &[u8]) {
        _ = self.senders[to].send(message.into());
    }

    async fn receive(&self, from: usize) -> Result<Vec<u8>, EngineError> {
        self.receivers[from].recv().map_err(|_| EngineError::new(format!("Replica {from} has gone.")))
    }
}

fn links(size: usize) -> Vec<Channels> {
    let mut links: Vec<_> = (0..size).map(|rank| Channels { rank, ..Channels::default() }).collect();
    for from in 0..size {
        for to in 0..size {
            let (sender, receiver) = channel();
            links[from].senders.push(sender);
            links[to].receivers.push(receiver);
        }
    }
    links
}

/// The followers end when `work` drops their leader.
fn lead<R>(method: Method, plan: &Plan, data: &Dataset, size: usize, work: impl FnOnce(Leader<Channels>) -> R) -> R {
    std::thread::scope(|scope| {
        let mut replicas = links(size).into_iter().map(|link| Replica::with(method, plan, link).unwrap());
        let leader = Leader::with(plan, data, Default::default(), replicas.next().unwrap());
        replicas.for_each(|follower| drop(scope.spawn(|| block_on(follower.follow()))));
        work(leader)
    })
}

/// Some cases have batches of one sample, so that replicas stand idle.
#[test]
fn every_case_matches_the_oracle_with_even_and_uneven_shares() {
    for (case, plan, data, expected) in cases() {
        let own = Method::of(&plan.spec().graph());
        let ways = [(own, 3), (Method::ChannelsLast, 2), (own, 5)];
        // Each replica of a large net takes a while to draw its weights.
        let ways = &ways[..if plan.spec().parameters() > 1_000_000 { 1 } else { ways.len() }];
        for &(method, size) in ways {
            let run = lead(method, &plan, &data, size, |leader| train(&plan, &data, leader, |_| Order::Continue));
            assert_conforms(&run, &expected, &format!("{case}, {method:?}, {size} replicas"));
        }
    }
}

#[test]
fn a_state_reaches_every_replica_and_they_go_on_with_the_same_bits() {
    let (plan, data) = prepare(read("tests/conformance/moving.json"));
    let method = Method::of(&plan.spec().graph());
    let epoch = Epoch::new(&plan, 0);
    let steps: Vec<_> = epoch.steps().take(4).collect();
    let (halfway, wanted, end) = lead(method, &plan, &data, 3, |mut leader| {
        block_on(leader.train(&steps[..2])).unwrap();
        let halfway = block_on(leader.state()).unwrap();
        (halfway, block_on(leader.train(&steps[2..])).unwrap(), block_on(leader.state()).unwrap())
    });
    assert_eq!((halfway.step(), end.step()), (2, 4));
    lead(method, &plan, &data, 3, |mut leader| {
        block_on(leader.set_state(&halfway)).unwrap();
        assert_eq!(block_on(leader.train(&steps[2..])).unwrap(), wanted);
        assert!(block_on(leader.state()).unwrap() == end);
    });

    let mut alone = CpuEngine::with(method, Level::new(), &plan, &data, Default::default(), 1).unwrap();
    block_on(alone.set_state(&halfway)).unwrap();
    let losses = block_on(alone.train(&steps[2..])).unwrap();
    assert!(losses.iter().zip(&wanted).all(|(got, want)| (got - want).abs() < 5e-5), "{losses:?}, not {wanted:?}");
}

#[test]
fn a_follower_that_has_gone_fails_the_run() {
    let (plan, data) = prepare(read("tests/conformance/moving.json"));
    let link = links(2).remove(0);
    let leader = Leader::new(&plan, &data, Default::default(), link).unwrap();
    let closing = train(&plan, &data, leader, |_| Order::Continue).closing;
    assert!(format!("{closing:?}").contains("Replica 1 has gone."), "{closing:?}");
}
