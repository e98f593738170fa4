use derby_protocol::Device;
use derby_protocol::cue::{Cue, Task};
use derby_protocol::lab::{Experiment, Topic};
use derby_training::EngineError;

use crate::operands::{are_rows, for_rows, is_left, matrices};
use crate::{Work, Workbench, measure_with_cues};

#[test]
fn one_wrong_element_anywhere_fails_the_check() {
    let (side, [left, right]) = (20, matrices(20).unwrap());
    let element = |at: usize| (0..side).map(|k| left[at / side * side + k] * right[k * side + at % side]).sum();
    let product: Vec<f32> = (0..side * side).map(element).collect();
    let is_product = |side, product: &[f32]| are_rows(side, 0..side, product, 0.0);
    assert!(is_product(side, &product) && is_left(side, &left));
    assert!(are_rows(side, 8..12, &product[160..240], 0.0) && !are_rows(side, 4..8, &product[160..240], 0.0));
    let mut rounded: Vec<_> = product.iter().map(|value| f32::from_bits(value.to_bits() & 0xFFFF_0000)).collect();
    assert!(are_rows(side, 0..side, &rounded, 1.0 / 128.0) && !is_product(side, &rounded));
    rounded[..side].fill(0.0);
    assert!(!are_rows(side, 0..side, &rounded, 1.0 / 128.0));
    assert_eq!(for_rows(side, 8..12).unwrap(), [&left[160..240], &right[..]]);
    assert!(!is_product(side, &product[1..]) && !is_left(side, &right));
    for at in 0..product.len() {
        for error in [1.0, f32::NAN] {
            let mut wrong = product.clone();
            wrong[at] += error;
            assert!(!is_product(side, &wrong), "element {at}");
        }
    }
}

/// Multiplies as at school, and adds `error` to the last element.
struct Faulty {
    error: f32,
    product: Vec<f32>,
}

impl Workbench for Faulty {
    fn is_host(&self) -> bool {
        true
    }

    async fn load(&mut self, side: usize, [left, right]: [Vec<f32>; 2]) -> Result<(), EngineError> {
        let element = |at: usize| (0..side).map(|k| left[at / side * side + k] * right[k * side + at % side]).sum();
        self.product = (0..left.len()).map(element).collect();
        self.product[left.len() - 1] += self.error;
        Ok(())
    }

    async fn time(&mut self, _: Work, _: usize) -> Result<Option<f64>, EngineError> {
        Ok(Some(1.0))
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        Ok(self.product.clone())
    }
}

#[test]
fn a_half_answers_each_cue_once_and_fails_on_a_wrong_value_or_without_its_partner() {
    let all = [(0, Task::Load), (1, Task::Time), (1, Task::Time), (2, Task::Check), (3, Task::End)];
    for (error, cues, answers, words) in
        [(0.0, &all[..], 3, ""), (1.0, &all, 2, "is wrong"), (0.0, &all[..2], 2, "not ready in time")]
    {
        let mut cues = cues.iter().map(|&(number, task)| Cue { number, task, side: 16, first_row: 4, rows: 8 });
        let mut events = Vec::new();
        let closing = pollster::block_on(measure_with_cues(
            &Experiment::new(Topic::Split, None),
            Device::default(),
            async || Ok(Faulty { error, product: Vec::new() }),
            async |_, _| Ok(0.0),
            async || cues.next(),
            |event| events.push(event),
        ));
        assert_eq!((events.len(), closing.closing_message().is_none()), (answers + 2, words.is_empty()), "{closing:?}");
        assert!(closing.closing_message().unwrap_or_default().contains(words), "{closing:?}");
    }
}
