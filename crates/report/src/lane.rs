//! One lane with all its runs.

use std::collections::BTreeMap;

use derby_protocol::certification::Certification;
use derby_protocol::comparison::LaneSummary;
use derby_protocol::event::Started;
use derby_protocol::race::LaneLog;
use derby_protocol::{Device, EventKind, HostRecord, Record, Spread};
use serde_json::Value;

use crate::document::{Cell, Series};
use crate::figures::{PointFigure, RunFigure};

pub(crate) struct Lane {
    pub series: Series,
    /// The positions of its runs in the race file.
    pub runs: Vec<usize>,
    /// Those that finished awake.
    pub finished: Vec<Record>,
    /// The run with the median time, or else the first.
    pub typical: Record,
    /// What a reader should know of single runs.
    remarks: Vec<String>,
    /// The host records of all its runs.
    pub hosts: Vec<HostRecord>,
    pub has_shared: bool,
}

impl Lane {
    pub(crate) fn new(colour: usize, summary: &LaneSummary, logs: &[LaneLog], records: &[Record]) -> Self {
        let remarks = summary.runs.iter().flat_map(|&run| {
            let (log, record) = (&logs[run], &records[run]);
            let remarks = [
                record.closing.as_ref().and_then(EventKind::closing_message),
                record.closing.is_none().then_some("It had not ended, so it does not count."),
                record.slept.then_some("Its device slept, so it does not count."),
                log.shared.then_some("It shared its processor with another lane."),
            ];
            let remarks = remarks.into_iter().flatten().map(str::to_owned).chain(record.notes_on_resuming());
            remarks.map(move |remark| format!("{}: {remark}", log.lane))
        });
        let starts = summary.runs.iter().filter_map(|&run| records[run].started.as_ref());
        Self {
            series: Series { name: summary.name.clone(), colour },
            runs: summary.runs.clone(),
            finished: summary.finished.iter().map(|&run| records[run].clone()).collect(),
            typical: records[summary.typical].clone(),
            remarks: remarks.collect(),
            hosts: starts.flat_map(|started| started.hosts.clone()).collect(),
            has_shared: summary.finished.iter().any(|&run| logs[run].shared),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.series.name
    }

    pub(crate) fn started(&self) -> Option<&Started> {
        self.typical.started.as_ref()
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.started().map(|started| &started.device)
    }

    pub(crate) fn spec(&self) -> Option<&Value> {
        self.started()?.spec.as_deref()
    }

    /// Returns the digests of its spec and its data, which are equal for lanes that did the same work.
    pub(crate) fn work(&self) -> Option<[&str; 2]> {
        self.started().map(|started| [&*started.spec_digest, &*started.data_digest])
    }

    /// Tells whether it trained a net, and did not time an experiment.
    pub(crate) fn has_trained(&self) -> bool {
        self.started().is_some_and(|started| started.total_steps > 0)
    }

    /// Counts the devices that trained together in it.
    pub(crate) fn devices(&self) -> usize {
        self.started().map_or(1, |started| started.ranks.len().max(started.device.id.split('+').count()))
    }

    /// Sums a figure up over the finished runs.
    pub(crate) fn spread(&self, figure: &RunFigure) -> Option<Spread> {
        Spread::of(self.finished.iter().filter_map(figure.of))
    }

    /// Sums an experiment's figure up at each size. A run that failed later may have measured some.
    pub(crate) fn points(&self, figure: &PointFigure) -> BTreeMap<usize, Spread> {
        let runs = if self.finished.is_empty() { std::slice::from_ref(&self.typical) } else { &self.finished };
        let mut sizes = BTreeMap::<_, Vec<_>>::new();
        for point in runs.iter().flat_map(|run| &run.measurements) {
            sizes.entry(point.size).or_default().extend((figure.of)(point));
        }
        sizes.into_iter().filter_map(|(size, values)| Some((size, Spread::of(values)?))).collect()
    }

    /// Tells whether it has the benchmark of a device that `certify` checked.
    pub(crate) fn belongs_to(&self, certification: &Certification) -> bool {
        self.device().is_some_and(|device| device.id == certification.lane)
            && self.hosts.first().is_some_and(|host| host.name == certification.host)
    }

    /// Tells whether other work kept one of its hosts busy. Its own earlier runs can add a load of 1 for each core.
    pub(crate) fn was_crowded(&self) -> bool {
        self.hosts.iter().filter_map(|host| host.load.zip(host.cores)).any(|(load, cores)| load > 1.5 * cores as f64)
    }

    pub(crate) fn device_cell(&self) -> Cell {
        let cell = |device: &Device| Cell::with_detail(&device.name, format!("{}, {}", device.engine, device.detail));
        self.device().map(cell).unwrap_or_default()
    }

    /// Says how far its device can be trusted, if there is anything to say.
    pub(crate) fn label(&self) -> Option<String> {
        let device = self.device()?;
        let labels = [
            device.software.then(|| "A software GPU, which the CPU emulates.".into()),
            Some(device.caution.clone()).filter(|caution| !caution.is_empty()),
            device.certified_in_words(),
        ];
        labels.into_iter().flatten().reduce(|all, label| format!("{all} {label}"))
    }

    /// Returns its label and the remarks on its runs, each after a name.
    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        self.label().map(|label| format!("{}: {label}", self.name())).into_iter().chain(self.remarks.clone())
    }
}
