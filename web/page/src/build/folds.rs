//! Which residual blocks the editor shows folded.

use serde_json::Value;

use super::layers;

/// A change that brings more new blocks than this brings another net, and they come folded.
const MOST_OPENED: usize = 2;

/// The paths of the folded blocks.
#[derive(Default)]
pub(crate) struct Folds(Vec<String>);

impl Folds {
    pub(super) fn is_folded(&self, path: &str) -> bool {
        self.0.iter().any(|folded| folded == path)
    }

    pub(super) fn toggle(&mut self, path: String) {
        match self.is_folded(&path) {
            true => self.0.retain(|folded| *folded != path),
            false => self.0.push(path),
        }
    }

    /// Opens the blocks around a layer.
    pub(super) fn reveal(&mut self, path: &str) {
        self.0.retain(|folded| !layers::is_within(path, folded));
    }

    /// Keeps each block as it was, wherever it has moved. One that is new or changed opens, unless there are many.
    pub(super) fn follow(&mut self, before: &Value, after: &Value) {
        let [before, after] = [before, after].map(|draft| {
            let mut blocks = layers::walk(draft);
            blocks.retain(|(_, layer)| layers::is_residual(layer));
            blocks
        });
        let was_folded = |block: &(String, &Value)| {
            let unmoved = before.iter().find(|earlier| *earlier == block);
            let earlier = unmoved.or_else(|| before.iter().find(|(_, earlier)| *earlier == block.1))?;
            Some(self.is_folded(&earlier.0))
        };
        let is_new_at_the_top = |block: &&(String, &Value)| !block.0.contains('.') && was_folded(block).is_none();
        let is_other_net = after.iter().filter(is_new_at_the_top).count() > MOST_OPENED;
        let folded = after.iter().filter(|block| was_folded(block).unwrap_or(is_other_net));
        self.0 = folded.map(|(path, _)| path.clone()).collect();
    }
}
