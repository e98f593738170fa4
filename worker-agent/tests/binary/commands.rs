//! Release 1's command line.

use crate::{derby, expect_exit};

/// Each line of the sample is a command and its flags. A flag that takes a value ends in `=`.
#[test]
fn every_command_and_flag_of_release_1_is_in_the_help() {
    for line in include_str!("../../../tests/formats/commands-v1.txt").lines() {
        let (flags, command): (Vec<_>, Vec<_>) = line.split(' ').skip(1).partition(|word| word.starts_with('-'));
        let help = expect_exit(derby().args(command).arg("--help"), 0);
        // A flag's entry starts its line, and its description follows after a wider gap.
        let entries = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let entries = entries.flat_map(|entry| entry.split("  ").next().unwrap().split(", "));
        let offered: Vec<_> =
            entries.map(|entry| entry.split_once(' ').map_or(entry.into(), |(flag, _)| format!("{flag}="))).collect();
        for flag in flags {
            assert!(offered.iter().any(|offered| offered == flag), "{line}\nlacks {flag} today:\n{help}");
        }
    }
}
