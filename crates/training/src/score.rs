//! From logits to test loss and confusion, in the same arithmetic for every engine.

use derby_protocol::ConfusionMatrix;
use derby_protocol::event::Evaluated;

/// Adds up one evaluation, a batch at a time.
pub(crate) struct Score {
    loss_sum: f64,
    confusion: ConfusionMatrix,
}

impl Score {
    pub(crate) fn new(classes: usize) -> Self {
        Self { loss_sum: 0.0, confusion: ConfusionMatrix::new(classes as u32) }
    }

    /// Adds samples whose `logits` are `[sample, class]`.
    pub(crate) fn add(&mut self, logits: &[f32], labels: &[impl Copy + Into<u32>]) {
        for (logits, &label) in logits.chunks_exact(self.confusion.classes() as usize).zip(labels) {
            let label: u32 = label.into();
            let first_largest =
                (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
            let shifted = |logit: f32| f64::from(logit) - f64::from(logits[first_largest]);
            let log_sum = logits.iter().map(|&logit| shifted(logit).exp()).sum::<f64>().ln();
            self.loss_sum += log_sum - shifted(logits[label as usize]);
            self.confusion.add(label, first_largest as u32);
        }
    }

    /// Returns the mean loss of the samples so far.
    pub(crate) fn loss(&self) -> f64 {
        self.loss_sum / self.total() as f64
    }

    /// Makes the event. A matrix that is too large for it goes to `store`, which returns its digest if it keeps it.
    pub(crate) fn finish(self, store: impl FnOnce(&ConfusionMatrix) -> Option<String>) -> Evaluated {
        let diagonal = self.confusion.cells().filter(|[label, prediction, _]| label == prediction);
        let mut evaluated = Evaluated::default();
        evaluated.total = self.total();
        evaluated.correct = diagonal.map(|[.., count]| count as usize).sum();
        evaluated.loss = self.loss();
        match self.confusion.to_rows() {
            Some(rows) => evaluated.confusion = rows,
            None => evaluated.confusion_digest = store(&self.confusion),
        }
        evaluated
    }

    fn total(&self) -> usize {
        self.confusion.cells().map(|[.., count]| count as usize).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Scores three samples: the first and the last class predicted rightly, and the last taken for class 1.
    fn three_samples(classes: usize) -> Score {
        let last = classes - 1;
        let mut score = Score::new(classes);
        for (label, prediction) in [(0, 0), (last, last), (last, 1)] {
            let mut logits = vec![0.0; classes];
            logits[prediction] = 1.0;
            score.add(&logits, &[label as u32]);
        }
        score
    }

    #[test]
    fn a_tie_goes_to_the_first_class() {
        let mut score = Score::new(2);
        score.add(&[3.0, 3.0, 3.0, 3.0], &[0u8, 1]);
        let evaluated = score.finish(|_| None);
        assert_eq!((evaluated.correct, evaluated.confusion), (1, vec![vec![1, 0], vec![1, 0]]));
        assert_eq!(evaluated.loss, 2f64.ln());
    }

    #[test]
    fn a_matrix_of_256_classes_stays_in_the_event() {
        let evaluated = three_samples(256).finish(|_| panic!("the matrix fits its event"));
        assert_eq!(evaluated.confusion_digest, None);
        assert_eq!(evaluated.confusion.len(), 256);
        assert_eq!(
            [(0, 0), (255, 255), (255, 1), (1, 255)].map(|(row, column)| evaluated.confusion[row][column]),
            [1, 1, 1, 0]
        );
    }

    #[test]
    fn a_larger_matrix_is_stored_and_named_in_the_event() {
        for classes in [257, 21_841] {
            let mut stored = Vec::new();
            let evaluated = three_samples(classes).finish(|matrix| {
                stored.extend(matrix.cells());
                Some("its digest".into())
            });
            let last = classes as u32 - 1;
            assert_eq!(stored, [[0, 0, 1], [last, 1, 1], [last, last, 1]]);
            assert_eq!(evaluated.confusion_digest.as_deref(), Some("its digest"));
            assert!(evaluated.confusion.is_empty());
            assert_eq!((evaluated.correct, evaluated.total), (2, 3));
            let expected = (1f64.exp() + f64::from(last)).ln() - 2.0 / 3.0;
            assert!((evaluated.loss - expected).abs() < 1e-9, "{} for {expected}", evaluated.loss);
        }
    }
}
