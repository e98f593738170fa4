//! Picks the training part and the test part from the sets that were found, and says what was left out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::error::ImportError;
use super::names::Role;
use super::part::Form;
use super::set::{Set, class_sizes};

/// Returns the set for training and then that for test, or fewer if there are not as many.
pub(super) fn choose(sets: Vec<Set>, notes: &mut Vec<String>) -> Result<Vec<Set>, ImportError> {
    let mut sets = in_one_form(join_batches(sets), notes);
    let has = |role| sets.iter().any(|set| set.role == role);
    let [train, validation, test, unmarked] =
        [Some(Role::Train), Some(Role::Validation), Some(Role::Test), None].map(has);
    let is_spare = |set: &mut Set| match set.role {
        Some(Role::Validation) => test && (train || unmarked),
        None => train && (test || validation),
        _ => false,
    };
    let note = |set: Set| format!("{} was left out: there is a training part and a test part without it.", set.name);
    notes.extend(sets.extract_if(.., is_spare).map(note));
    let side = |set: &Set| set.role.map_or(1, |role| 2 * u8::from(role != Role::Train));
    sets.sort_by_key(|set| (side(set), Reverse(set.len())));
    match &sets[..] {
        [] | [_] => Ok(sets),
        [train, test] if side(train) != side(test) || train.role.is_none() && train.len() > test.len() => Ok(sets),
        _ => Err(ImportError::at(
            &names(&sets),
            "these are not one training part and one test part; give at most two, with `train` and `test` in their names",
        )),
    }
}

pub(super) fn names(sets: &[Set]) -> String {
    sets.iter().map(|set| set.name.as_str()).collect::<Vec<_>>().join("; ")
}

/// Makes one set of CIFAR-10's training batches, or of a part's shards, in the order of their numbers.
fn join_batches(sets: Vec<Set>) -> Vec<Set> {
    let (mut batches, mut sets): (Vec<_>, Vec<_>) = sets.into_iter().partition(|set| set.batch.is_some());
    batches.sort_by_key(|set| (set.form, set.batch.clone()));
    let series = |set: &Set| set.batch.as_ref().map(|batch| (set.form, batch.series.clone()));
    for next in batches {
        match sets.last_mut().filter(|last| series(last) == series(&next)) {
            Some(last) => last.append(next),
            None => sets.push(next),
        }
    }
    sets
}

/// Leaves out each form that has the same set as the best form. A form may have it in another order, or split another way.
fn in_one_form(sets: Vec<Set>, notes: &mut Vec<String>) -> Vec<Set> {
    let mut forms = BTreeMap::<Form, Vec<Set>>::new();
    sets.into_iter().for_each(|set| forms.entry(set.form).or_default().push(set));
    let roles = |sets: &[Set]| sets.iter().map(|set| set.role).collect::<BTreeSet<_>>().len().min(2);
    let best = forms.iter().min_by_key(|(_, sets)| Reverse(roles(sets))).map(|(&form, _)| form);
    let best = best.and_then(|form| forms.remove(&form)).unwrap_or_default();
    let has_twin = |set: &Set| {
        let has_role = |other: &&Set| set.role.zip(other.role).is_none_or(|(ours, theirs)| ours == theirs);
        best.iter().filter(has_role).any(|other| class_sizes([set]) == class_sizes([other]))
    };
    let mut others = Vec::new();
    for sets in forms.into_values() {
        match sets.iter().all(has_twin) || best.len() > 1 && class_sizes(&sets) == class_sizes(&best) {
            true => notes.extend(sets.iter().map(|set| {
                format!("{} was left out: its classes are as large as in the other files, so it seems the same set in another form.", set.name)
            })),
            false => others.extend(sets),
        }
    }
    best.into_iter().chain(others).collect()
}
