mod controls;
mod remote;
mod turns;
mod wording;
