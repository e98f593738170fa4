//! The text of a job script: a head with the user's settings, and the rest of a script from `scripts/jobs`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::allocation::Allocation;

const SLURM: &str = include_str!("../../../../scripts/jobs/train.slurm");
const PBS: &str = include_str!("../../../../scripts/jobs/train.pbs");

/// In both scripts, the settings end where this begins.
const END_OF_HEAD: &str = "# Load your site's";

/// All that differs between two jobs' scripts.
pub(super) struct Script<'a> {
    pub allocation: Allocation<'a>,
    /// The path of `digit-derby`, unless the job's environment names another.
    pub program: PathBuf,
    /// The arguments of `train`.
    pub train: Vec<OsString>,
    /// The variables that the script exports.
    pub variables: Vec<(&'static str, OsString)>,
    pub most_requeues: u16,
}

impl Script<'_> {
    pub(super) fn for_slurm(&self) -> String {
        let directives = self.allocation.for_slurm().into_iter().map(|option| format!("#SBATCH {option}"));
        self.head("sbatch", directives) + "\n" + body(SLURM)
    }

    pub(super) fn for_pbs(&self) -> String {
        let directives = self.allocation.for_pbs().into_iter().map(|option| format!("#PBS {option}"));
        let remarks = [
            "# Give further options here and not to qsub, since the job submits this script again.",
            "# It has never run under a real PBS.",
        ];
        format!(
            "{}# PBS gives no warning of the time limit, so the run stops after this many seconds.\nstop_after={}\n\n{}",
            self.head("qsub", remarks.map(String::from).into_iter().chain(directives)),
            self.allocation.time().working_seconds(),
            body(PBS)
        )
    }

    fn head(&self, submit: &str, directives: impl Iterator<Item = String>) -> String {
        let mut lines = vec![
            "#!/bin/bash".into(),
            "# One run of digit-derby. Before each time limit it writes a checkpoint, and goes back into the queue."
                .into(),
            format!("# Submit it with {submit}, from the folder in which it was printed."),
        ];
        lines.extend(directives);
        lines.push(String::new());
        lines.push(format!("[[ ${{DERBY:-}} ]] || DERBY={}", quoted(self.program.as_os_str())));
        lines.extend(self.variables.iter().map(|(name, value)| format!("export {name}={}", quoted(value))));
        lines.push(format!("train=({})", self.train.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")));
        lines.push(format!("most_requeues={}\n", self.most_requeues));
        lines.join("\n")
    }
}

fn body(script: &str) -> &str {
    &script[script.find(END_OF_HEAD).unwrap_or_default()..]
}

/// Returns a word as bash must read it. It stays on one line, since a scheduler knows no quotes and would take a line
/// of it for a directive.
fn quoted(word: &OsStr) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.,:@+/=".contains(character);
    match word.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
