mod charts;
mod controls;
mod forecast;
mod remote;
mod turns;
mod wording;
