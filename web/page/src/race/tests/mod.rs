mod charts;
mod controls;
mod forecast;
mod rate;
mod remote;
mod snapshots;
mod turns;
mod wording;
