//! The combinations that `--sweep` asks for.

use std::str::FromStr;

use derby_spec::Plan;

use crate::host::error::BadInput;
use crate::host::inputs::Inputs;
use crate::host::spec_changes::Change;
use crate::host::specs;

/// All runs' events are held in memory, and go into one file.
const MOST_RUNS: usize = 1000;

/// The values to try for one field, such as `optimizer.lr=0.1,0.01`.
#[derive(Clone, Debug)]
pub(crate) struct Axis(Vec<Change>);

impl FromStr for Axis {
    type Err = String;

    fn from_str(argument: &str) -> Result<Self, String> {
        let (path, list) = argument.split_once('=').ok_or("write it as PATH=A,B,C, such as optimizer.lr=0.1,0.01")?;
        let mut changes = Vec::<Change>::new();
        for text in split_list(list) {
            let change = Change::new(path, text)?;
            if changes.len() == MOST_RUNS {
                return Err(format!("a sweep has at most {MOST_RUNS} runs; give fewer values"));
            }
            if changes.iter().any(|known| known.value() == change.value()) {
                return Err(format!("{} is given twice; give each value once", change.text()));
            }
            changes.push(change);
        }
        Ok(Self(changes))
    }
}

/// Cuts a list at the commas that are outside JSON's brackets and quotes.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    list.split(move |character| {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = is_in_string,
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => return character == ',' && depth == 0,
        }
        false
    })
}

/// Every combination of some axes' values, each with its plan. The last axis changes fastest.
pub(crate) struct Grid {
    pub(super) combinations: Vec<Vec<Change>>,
    pub(super) plans: Vec<Plan>,
}

impl Grid {
    /// Plans every combination, so that a wrong one shows before any has run.
    pub(crate) fn new(axes: &[Axis], inputs: &Inputs) -> Result<Self, BadInput> {
        let mut combinations = vec![Vec::<Change>::new()];
        for Axis(changes) in axes {
            let path = changes[0].path();
            if combinations[0].iter().any(|known| known.path() == path) {
                return Err(BadInput(format!("--sweep has {path} twice; give all its values in one list")));
            }
            if combinations.len() * changes.len() > MOST_RUNS {
                return Err(BadInput(format!("a sweep has at most {MOST_RUNS} combinations; give fewer values")));
            }
            let pairs = combinations.iter().flat_map(|known| changes.iter().map(move |change| (known, change)));
            combinations = pairs.map(|(known, change)| known.iter().chain([change]).cloned().collect()).collect();
        }
        let base = inputs.plan.spec();
        let plan = |changes: &Vec<Change>| {
            let spec = specs::changed(base.clone(), changes, &inputs.library)?;
            if spec.init().is_some() && spec.init() == base.init() && spec.parameters() != base.parameters() {
                return Err(BadInput("the first weights do not fit this net; sweep it without them".into()));
            }
            specs::plan(spec, &inputs.library)
        };
        let plans = combinations
            .iter()
            .map(|changes| plan(changes).map_err(|error| BadInput(format!("with {:.200}: {error}", name(changes)))));
        Ok(Self { plans: plans.collect::<Result<_, _>>()?, combinations })
    }

    /// Returns a combination as words, such as `seed=1, optimizer.lr=0.1`.
    pub(super) fn name(&self, combination: usize) -> String {
        name(&self.combinations[combination])
    }
}

fn name(changes: &[Change]) -> String {
    changes.iter().map(Change::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_a_value_cuts_nothing() {
        let values = ["1", "[0.9,0.99]", r#"{"a":[1,2],"b":3}"#, r#""x\",]y""#, "sgd"];
        assert_eq!(split_list(&values.join(",")).collect::<Vec<_>>(), values);
    }
}
