//! One matrix product on two devices: which cues come next, and what the answers add up to.
//!
//! Each device has a run of its own. Whoever started them sends a cue to both once both have answered the last, so they
//! begin together, wherever they are. All of it follows from the two runs' events.

use crate::Record;
use crate::cue::{Cue, Share, Task, Timing};

const SIDES: [usize; 10] = [128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, Cue::LARGEST_SIDE];

/// The first device gets so many eighths of the rows in turn. Each device is first timed alone.
const EIGHTHS: [usize; 9] = [0, 8, 1, 2, 3, 4, 5, 6, 7];

const ROUNDS: usize = 5;

/// All shares together take about as long as so many whole products on the slower device.
const PRODUCTS_IN_ALL: f64 = 50.0;

/// A smaller gain is not claimed, however steady the rounds were.
const LEAST_GAIN: f64 = 1.05;

/// Holds the answers that both devices of a split have given.
pub struct Split {
    answers: Vec<[Share; 2]>,
    is_ready: bool,
    is_one_processor: bool,
}

/// Holds the times of one way to share the product. It is the round with the median time, and its values were checked.
#[derive(Clone, Debug, PartialEq)]
pub struct SplitPoint {
    pub side: usize,
    /// These are the rows of each device.
    pub rows: [usize; 2],
    pub timings: [Timing; 2],
    /// This is the time until both devices had their rows back.
    pub seconds: f64,
    /// These are the least and the most of that time among the rounds.
    pub range: [f64; 2],
}

impl SplitPoint {
    /// Returns a device's share of the rows, in percent.
    pub fn percent(&self, device: usize) -> f64 {
        100.0 * self.rows[device] as f64 / self.side as f64
    }

    /// Returns the longer of the two devices' times for the arithmetic alone.
    pub fn multiply_seconds(&self) -> f64 {
        self.timings[0].multiply_seconds.max(self.timings[1].multiply_seconds)
    }
}

/// Compares the best share with the faster device alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// This is the fastest of the points at which both devices had rows.
    pub shared: SplitPoint,
    /// This is the point at which the faster device had all the rows.
    pub alone: SplitPoint,
    pub is_one_processor: bool,
}

impl Split {
    /// Pairs the two runs' answers. `is_one_processor` says whether the devices compete, and so also have one clock.
    pub fn of(halves: [&Record; 2], is_one_processor: bool) -> Self {
        let [first, second] = halves.map(|half| half.measurements.iter().filter_map(|point| point.share));
        let is_ready = halves.iter().all(|half| half.started.is_some() && half.closing.is_none());
        Self { answers: first.zip(second).map(Into::into).collect(), is_ready, is_one_processor }
    }

    /// Returns the cues that the devices have yet to answer, unless one of them has not started or has ended early.
    ///
    /// `seconds` is about how long the whole experiment may take.
    pub fn cues(&self, seconds: u16) -> Option<[Cue; 2]> {
        let number = self.answers.len();
        let cue = |task, side, first_row, rows| Cue { number, task, side, first_row, rows };
        let probes = self.answers.iter().take_while(|[first, _]| first.cue.task == Task::Probe).count();
        let side = SIDES[probes.saturating_sub(1).min(SIDES.len() - 1)];
        let fits = |&&next: &&usize| {
            self.answers.last().is_none_or(|last| {
                let slower = last[0].timing.seconds().max(last[1].timing.seconds());
                PRODUCTS_IN_ALL * slower * (next as f64 / side as f64).powi(3) < f64::from(seconds)
            })
        };
        if let Some(&next) = SIDES.get(probes).filter(|_| probes == number).filter(fits) {
            return self.is_ready.then_some([cue(Task::Probe, next, 0, next); 2]);
        }
        let share = (number - probes) / (ROUNDS + 2);
        let rows = match EIGHTHS.get(share) {
            Some(eighths) => Some(side * eighths / 8),
            None => self.balanced_rows().filter(|_| share == EIGHTHS.len()),
        };
        let task = match (number - probes) % (ROUNDS + 2) {
            _ if rows.is_none() => Task::End,
            0 => Task::Load,
            1..=ROUNDS => Task::Time,
            _ => Task::Check,
        };
        let rows = rows.unwrap_or_default().min(side);
        (self.is_ready || task == Task::End).then_some([cue(task, side, 0, rows), cue(task, side, rows, side - rows)])
    }

    /// Returns the first device's rows with which both should finish together, unless an eighth has covered that.
    ///
    /// Beside a device that is 20 times as fast, every eighth is too much.
    fn balanced_rows(&self) -> Option<usize> {
        let points = self.points();
        let [second_alone, first_alone] = [points.first()?, points.last()?];
        let side = first_alone.side;
        let share = second_alone.seconds / (first_alone.seconds + second_alone.seconds);
        let rows = 4 * (share * side as f64 / 4.0).round() as usize;
        (!(8 * rows).is_multiple_of(side)).then_some(rows)
    }

    /// Returns the shares that are measured and checked, from the one that gives the first device the fewest rows.
    pub fn points(&self) -> Vec<SplitPoint> {
        let mut points = Vec::new();
        for answers in self.answers.split_inclusive(|[first, _]| first.cue.task == Task::Check) {
            let Some([first, second]) = answers.last().filter(|[first, _]| first.cue.task == Task::Check) else {
                break;
            };
            let rounds = answers.iter().filter(|[first, _]| first.cue.task == Task::Time);
            let mut rounds: Vec<_> = rounds.map(|round| (self.seconds(round), round)).collect();
            rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
            points.extend(rounds.get(rounds.len() / 2).map(|&(seconds, round)| SplitPoint {
                side: first.cue.side,
                rows: [first.cue.rows, second.cue.rows],
                timings: round.map(|share| share.timing),
                seconds,
                range: [rounds[0].0, rounds[rounds.len() - 1].0],
            }));
        }
        points.sort_by_key(|point| point.rows[0]);
        points
    }

    /// Returns a round's time. On one processor it runs from the first start to the last end, since a device that got
    /// its cue late has had the processor to itself, and would otherwise seem to have shared it for nothing.
    fn seconds(&self, round: &[Share; 2]) -> f64 {
        let working = || round.iter().filter(|share| share.cue.rows > 0);
        let began = working().map(|share| share.time).fold(f64::INFINITY, f64::min);
        let delay = |share: &Share| if self.is_one_processor { share.time - began } else { 0.0 };
        let span = working().map(|share| delay(share) + share.timing.seconds()).fold(0.0, f64::max);
        // A gap in which neither worked is the cue's time, and not the product's.
        span.min(working().map(|share| share.timing.seconds()).sum()).max(1e-9)
    }

    /// Returns the verdict, once every eighth has been measured.
    pub fn verdict(&self) -> Option<Verdict> {
        let points = Some(self.points()).filter(|points| points.len() >= EIGHTHS.len())?;
        let fastest = |is_alone: bool| {
            let points = points.iter().filter(|point| point.rows.contains(&0) == is_alone);
            points.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).cloned()
        };
        Some(Verdict { shared: fastest(false)?, alone: fastest(true)?, is_one_processor: self.is_one_processor })
    }
}

impl Verdict {
    /// Returns how many times as fast the best share is as the faster device alone.
    pub fn speed_up(&self) -> f64 {
        self.alone.seconds / self.shared.seconds
    }

    /// Tells whether sharing wins beyond the noise: by a margin, and with its slowest round ahead of the other's fastest.
    pub fn sharing_wins(&self) -> bool {
        self.speed_up() >= LEAST_GAIN && self.shared.range[1] < self.alone.range[0]
    }

    /// Returns the verdict as sentences, given the two devices' names.
    pub fn in_words(&self, names: [&str; 2]) -> String {
        let [first, second] = names;
        let faster = names[usize::from(self.alone.rows[0] == 0)];
        let speed_up = self.speed_up();
        let comparison = match () {
            () if self.sharing_wins() => format!("That beats {faster} alone: it is {speed_up:.2} times as fast."),
            () if speed_up < 1.0 => {
                format!("That does not beat {faster} alone, which is {:.2} times as fast.", 1.0 / speed_up)
            }
            () => format!("That does not beat {faster} alone by more than the noise."),
        };
        let caution = match (self.is_one_processor, self.sharing_wins()) {
            (false, _) => "",
            (true, false) => " Both devices are one processor, so sharing adds no hardware.",
            (true, true) => {
                " Both devices are one processor, so the gain comes only from parts of it that one leaves idle."
            }
        };
        let tenths = (10.0 * self.shared.percent(0)).round();
        let [ours, theirs] = [tenths, 1000.0 - tenths].map(|tenths| tenths / 10.0);
        format!("The best share gives {ours}% of the rows to {first} and {theirs}% to {second}. {comparison}{caution}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Started;
    use crate::lab::Measured;

    /// Plays a split whose devices take so many seconds for a product of side 1024, and whose second one starts late.
    fn play(whole: [f64; 2], delay: f64, is_one_processor: bool) -> Split {
        let mut halves = [(); 2].map(|()| Record { started: Some(Started::default()), ..Record::default() });
        loop {
            let split = Split::of([&halves[0], &halves[1]], is_one_processor);
            let cues = split.cues(20).unwrap();
            assert!(cues.iter().all(Cue::is_valid), "{cues:?}");
            if cues[0].task == Task::End {
                return split;
            }
            if cues[0].task != Task::Probe {
                assert_eq!([cues[1].first_row, cues[0].rows + cues[1].rows], [cues[0].rows, cues[0].side]);
            }
            for (device, cue) in cues.into_iter().enumerate() {
                let seconds = whole[device] * (cue.rows * cue.side * cue.side) as f64 / 1024f64.powi(3);
                let share = Share { cue, time: delay * device as f64, timing: Timing::new(0.0, seconds, 0.0) };
                halves[device].measurements.push(Measured { share: Some(share), ..Measured::default() });
            }
        }
    }

    #[test]
    fn the_verdict_names_the_best_share_and_claims_only_a_clear_gain() {
        for (whole, delay, is_one_processor, words) in [
            (
                [0.3, 0.1],
                0.0,
                false,
                "25% of the rows to a and 75% to b. That beats b alone: it is 1.33 times as fast.",
            ),
            (
                [0.03, 0.3],
                0.0,
                false,
                "91% of the rows to a and 9% to b. That beats a alone: it is 1.10 times as fast.",
            ),
            ([0.01, 0.3], 0.0, false, "That does not beat a alone by more than the noise."),
            ([0.2, 0.2], 9.0, false, "That beats b alone: it is 2.00 times as fast."),
            ([0.2, 0.2], 9.0, true, "Both devices are one processor, so sharing adds no hardware."),
            ([0.2, 0.2], 0.0, true, "the gain comes only from parts of it that one leaves idle."),
        ] {
            let said = play(whole, delay, is_one_processor).verdict().unwrap().in_words(["a", "b"]);
            assert!(said.ends_with(words), "{said}");
        }
    }

    #[test]
    fn the_side_is_the_largest_that_the_slower_device_has_time_for() {
        let side = |whole| play(whole, 0.0, false).points()[0].side;
        assert_eq!([[0.3, 1e-3], [1e-3, 0.5], [1e-4; 2], [1e4; 2]].map(side), [1024, 768, 4096, 128]);
    }

    #[test]
    fn no_cue_goes_out_before_both_have_started_and_no_share_counts_unchecked() {
        let started = Record { started: Some(Started::default()), ..Record::default() };
        assert_eq!(Split::of([&started, &Record::default()], false).cues(20), None);
        let mut split = play([0.2, 0.2], 0.0, false);
        split.answers.pop();
        assert_eq!((split.points().len(), split.verdict()), (8, None));
    }
}
