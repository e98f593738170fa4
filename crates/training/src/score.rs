//! From logits to test loss and confusion, in the same arithmetic for every engine.

use derby_protocol::event::Evaluated;

pub(crate) struct Score {
    loss_sum: f64,
    confusion: Vec<Vec<u32>>,
}

impl Score {
    pub(crate) fn new(classes: usize) -> Self {
        Self { loss_sum: 0.0, confusion: vec![vec![0; classes]; classes] }
    }

    /// Adds samples whose `logits` are `[sample, class]`.
    pub(crate) fn add(&mut self, logits: &[f32], labels: &[u8]) {
        for (logits, &label) in logits.chunks_exact(self.confusion.len()).zip(labels) {
            let first_largest =
                (0..logits.len()).fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
            let shifted = |logit: f32| f64::from(logit) - f64::from(logits[first_largest]);
            let log_sum = logits.iter().map(|&logit| shifted(logit).exp()).sum::<f64>().ln();
            self.loss_sum += log_sum - shifted(logits[usize::from(label)]);
            self.confusion[usize::from(label)][first_largest] += 1;
        }
    }

    pub(crate) fn finish(self) -> Evaluated {
        let mut evaluated = Evaluated::default();
        evaluated.total = self.confusion.iter().flatten().map(|&count| count as usize).sum();
        evaluated.correct = self.confusion.iter().enumerate().map(|(label, row)| row[label] as usize).sum();
        evaluated.loss = self.loss_sum / evaluated.total as f64;
        evaluated.confusion = self.confusion;
        evaluated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_goes_to_the_first_class() {
        let mut score = Score::new(2);
        score.add(&[3.0, 3.0, 3.0, 3.0], &[0, 1]);
        let evaluated = score.finish();
        assert_eq!((evaluated.correct, evaluated.confusion), (1, vec![vec![1, 0], vec![1, 0]]));
        assert_eq!(evaluated.loss, 2f64.ln());
    }
}
