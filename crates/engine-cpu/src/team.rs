//! Threads, where the platform has them.

use derby_training::EngineError;

pub(crate) struct Team {
    #[cfg(not(target_arch = "wasm32"))]
    pool: Option<rayon::ThreadPool>,
}

#[cfg(not(target_arch = "wasm32"))]
impl Team {
    pub(crate) const MOST_THREADS: usize = 1024;

    pub(crate) fn new(threads: usize) -> Result<Self, EngineError> {
        let pool = (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        Ok(Self { pool: pool.map_err(|error| EngineError::new(format!("Cannot start {threads} threads: {error}.")))? })
    }

    /// Runs `work` on one of the team's threads, from where `each` reaches the others without a system call.
    pub(crate) fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    fn both(&self, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
        match &self.pool {
            Some(pool) => pool.join(first, second),
            None => (first(), second()),
        };
    }
}

#[cfg(target_arch = "wasm32")]
impl Team {
    pub(crate) const MOST_THREADS: usize = 1;

    pub(crate) fn new(_threads: usize) -> Result<Self, EngineError> {
        Ok(Self {})
    }

    pub(crate) fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn both(&self, first: impl FnOnce(), second: impl FnOnce()) {
        first();
        second();
    }
}

impl Team {
    /// Calls `work` on every item, with the item's own run of `values`. The runs lie end to end, `length` long each.
    pub(crate) fn each<T: Send>(
        &self,
        items: &mut [T],
        values: &mut [f32],
        length: &(impl Fn(&T) -> usize + Sync),
        work: &(impl Fn(&mut T, &mut [f32]) + Sync),
    ) {
        match items {
            [] => {}
            [item] => work(item, values),
            _ => {
                let (left, right) = items.split_at_mut(items.len() / 2);
                let (left_values, right_values) = values.split_at_mut(left.iter().map(length).sum());
                self.both(
                    || self.each(left, left_values, length, work),
                    || self.each(right, right_values, length, work),
                );
            }
        }
    }
}
