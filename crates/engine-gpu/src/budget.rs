//! Cuts dispatches into submissions that are too short for a driver's watchdog, which resets a GPU after about 2 s.
//!
//! Work is counted in FLOPs, or in what takes as long. The cuts change no result, so they may follow the clock.

use std::collections::VecDeque;
use std::ops::Range;

use web_time::Instant;

/// The width of a dispatch's grid, as in `wgsl/bindings.wgsl`.
pub(crate) const GRID_WIDTH: usize = 32_768;

/// For a submission before the GPU's speed is known, and at the least afterwards. A phone does it in well under a second.
const LEAST_WORK: f64 = 1e9;

/// Far from the watchdog, since one kernel can be much slower than the average that was measured.
const SUBMISSION_SECONDS: f64 = 0.1;

/// After this many submissions the host waits, and measures. So a fast GPU is not held back for a whole long step.
const MEASURE_AFTER: usize = 16;

/// Workgroups that each have about the same work.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub groups: Range<usize>,
    pub work_each: f64,
}

/// One kernel on one slice.
pub(crate) struct Dispatch {
    pub slot: usize,
    pub kernel: usize,
    /// The second follows the first.
    pub stretches: [Stretch; 2],
}

impl Dispatch {
    fn work(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.groups.len() as f64 * stretch.work_each).sum()
    }

    fn groups(&self) -> Range<usize> {
        self.stretches[0].groups.start..self.stretches[1].groups.end
    }
}

/// Some or all of a dispatch's workgroups. One that does not start at 0 is alone in its submission.
pub(crate) struct Piece {
    pub slot: usize,
    pub kernel: usize,
    pub groups: Range<usize>,
}

pub(crate) struct Budget {
    /// Of one submission.
    work: f64,
    /// `work` stays as it is.
    is_fixed: bool,
    /// Since the GPU was last idle: when that was, the submissions, and their work.
    busy: Option<(Instant, usize, f64)>,
}

impl Budget {
    pub(crate) fn new() -> Self {
        Self { work: LEAST_WORK, is_fixed: false, busy: None }
    }

    #[cfg(test)]
    pub(crate) fn fixed(work: f64) -> Self {
        Self { work, is_fixed: true, busy: None }
    }

    /// Takes the next submission off `waiting`. It is within the budget, unless it is a single workgroup.
    pub(crate) fn take(&mut self, waiting: &mut VecDeque<Dispatch>) -> Vec<Piece> {
        let (mut pieces, mut work) = (Vec::new(), 0.0);
        while let Some(whole) = waiting.pop_front_if(|next| next.groups().start == 0 && work + next.work() <= self.work)
        {
            work += whole.work();
            pieces.push(Piece { slot: whole.slot, kernel: whole.kernel, groups: whole.groups() });
        }
        if pieces.is_empty()
            && let Some(Dispatch { slot, kernel, stretches }) = waiting.front_mut()
        {
            let stretch = &stretches[usize::from(stretches[0].groups.is_empty())];
            // A grid of one row has no workgroup to spare, which would repeat one of the next piece.
            let count = ((self.work / stretch.work_each) as usize).clamp(1, GRID_WIDTH).min(stretch.groups.len());
            let groups = stretch.groups.start..stretch.groups.start + count;
            work = count as f64 * stretch.work_each;
            for Stretch { groups: rest, .. } in stretches {
                *rest = rest.start.max(groups.end)..rest.end.max(groups.end);
            }
            pieces.push(Piece { slot: *slot, kernel: *kernel, groups });
            waiting.pop_front_if(|rest| rest.groups().is_empty());
        }
        let (_, submissions, all_work) = self.busy.get_or_insert_with(|| (Instant::now(), 0, 0.0));
        *submissions += 1;
        *all_work += work;
        pieces
    }

    pub(crate) fn wants_measuring(&self) -> bool {
        self.busy.is_some_and(|(_, submissions, _)| submissions >= MEASURE_AFTER)
    }

    /// Call it when the GPU has done all that was taken. Any delay beside the work only makes the budget smaller.
    pub(crate) fn measure(&mut self) {
        if let Some((began, _, work)) = self.busy.take().filter(|_| !self.is_fixed) {
            // A browser's clock can be as coarse as a millisecond.
            let seconds = began.elapsed().as_secs_f64() + 0.001;
            self.work = (work / seconds * SUBMISSION_SECONDS).max(LEAST_WORK);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_workgroup_runs_once_and_in_order_and_no_submission_is_over_the_budget() {
        // Each kernel's heavy workgroups, which come first, and its light ones.
        let kernels = [(0, 3), (1, 0), (7, 40), (0, 100_000), (2, 5), (40, 70_000), (0, 1)];
        let work_of = |kernel: usize, group: usize| if group < kernels[kernel].0 { 500.0 } else { 1.0 };
        for budget in [1.0, 37.0, 1200.0, 50_000.0, 1e9] {
            let dispatch = |(kernel, (heavy, light))| {
                let stretches = [(0..heavy, 500.0), (heavy..heavy + light, 1.0)];
                Dispatch {
                    slot: 0,
                    kernel,
                    stretches: stretches.map(|(groups, work_each)| Stretch { groups, work_each }),
                }
            };
            let (mut waiting, mut done) =
                (kernels.into_iter().enumerate().map(dispatch).collect::<VecDeque<_>>(), Vec::new());
            while !waiting.is_empty() {
                let pieces = Budget::fixed(budget).take(&mut waiting);
                assert!(pieces.len() == 1 || pieces.iter().all(|piece| piece.groups.start == 0));
                let groups: Vec<_> =
                    pieces.into_iter().flat_map(|piece| piece.groups.map(move |group| (piece.kernel, group))).collect();
                let work: f64 = groups.iter().map(|&(kernel, group)| work_of(kernel, group)).sum();
                assert!(work <= budget || groups.len() == 1, "{work} of {budget}");
                done.extend(groups);
            }
            let all = (0..)
                .zip(kernels)
                .flat_map(|(kernel, (heavy, light))| (0..heavy + light).map(move |group| (kernel, group)));
            assert!(done.into_iter().eq(all), "with {budget}");
        }
    }
}
