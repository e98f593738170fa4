//! Flags that are checked here and used by another command.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

/// A group of flags, together with the words that give it to another command.
pub(super) struct Forwarded<T> {
    pub parsed: T,
    pub words: Vec<OsString>,
}

impl<T: Args> Args for Forwarded<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}

impl<T: Args> FromArgMatches for Forwarded<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut words = Vec::new();
        for argument in T::augment_args(Command::new("")).get_arguments() {
            let id = argument.get_id().as_str();
            if matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten() {
                let (start, value) = match argument.get_long() {
                    Some(flag) if argument.get_action().takes_values() => (format!("--{flag}="), value),
                    Some(flag) => (format!("--{flag}"), Default::default()),
                    // It is a file's name, which must not pass for a flag, or for the colon between mpirun's programs.
                    None if matches!(value.as_encoded_bytes(), [b'-', ..] | b":") => ("./".into(), value),
                    None => (String::new(), value),
                };
                words.push([start.as_ref(), value].into_iter().collect());
            }
        }
        Ok(Self { parsed: T::from_arg_matches(matches)?, words })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
