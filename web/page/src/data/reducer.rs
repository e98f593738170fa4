//! Previews, stores, renames and removes data sets.

use derby_dataset::blob::Details;
use derby_protocol::catalogue::Part;
use derby_protocol::wire::Request;
use derby_spec::Source;
use derby_studio::{Answer, FileQuestion, Preview, Question};

use super::action::DataAction;
use super::collection::{self, Medium};
use super::state::DataState;
use super::stored::StoredSet;
use crate::agents::AgentsState;
use crate::build::draft::{self, Edit};
use crate::build::{BuildState, ChosenSet};
use crate::shell::{Attachment, Effect, Loadable, Locks, ObjectStore, Shell, Tab, Undo};

/// The words that every IDX set's files are named with, and which therefore tell no set from another.
const IDX_WORDS: [&str; 9] = ["train", "test", "t10k", "images", "labels", "idx1", "idx2", "idx3", "ubyte"];

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a mut BuildState,
    pub locks: Locks,
}

pub(crate) fn reduce(data: &mut DataState, action: DataAction, context: &mut Context, shell: &mut Shell) {
    let update = |key, field, value| Effect::UpdateRecord { store: ObjectStore::Sets, key, field, value };
    match action {
        DataAction::Picked(_) if context.locks.locks(Part::Data) => {
            shell.complain("The lesson or its link has locked the data, so the files were not read.")
        }
        DataAction::Picked(file) => {
            data.name = name_for(&file);
            data.is_new = true;
            data.collection.open = None;
            read_files(data, shell);
            shell.show_tab(Tab::Data);
        }
        DataAction::Switch(switches) => {
            data.switches = switches;
            if data.preview != Loadable::Idle {
                read_files(data, shell);
            }
        }
        DataAction::Reading(fraction) => data.progress = fraction,
        DataAction::Discard => {
            data.preview = Loadable::Idle;
            shell.effects.push(Effect::StopReading);
        }
        DataAction::Name(name) | DataAction::Rename(_, name) if name.trim().is_empty() => {}
        DataAction::Name(name) => data.name = data.free_name(&name, data.previewed()),
        DataAction::Keep => {
            let Loadable::Loaded(Preview { source, details, .. }) = std::mem::take(&mut data.preview) else { return };
            let set = keep(data, &data.name.clone(), source, details, shell);
            // They were for these files, and could spoil the next ones unnoticed.
            data.switches = Default::default();
            reduce(data, DataAction::Use(Some(set.source.digest)), context, shell);
        }
        DataAction::Use(digest) => {
            let set = digest.and_then(|digest| data.find(&digest));
            if let Some(note) = context.build.use_set(set.map_or_else(ChosenSet::mnist, StoredSet::chosen)) {
                shell.inform(note);
            }
        }
        DataAction::Rename(digest, name) => {
            let name = data.free_name(&name, Some(&digest));
            let Some(set) = data.find_mut(&digest) else { return };
            set.name.clone_from(&name);
            if draft::set_digest(&context.build.draft) == Some(&digest) {
                context.build.edit(Edit::Set("/data/dataset".into(), name.as_str().into()));
            }
            shell.effects.push(update(digest, "name", name.into()));
        }
        DataAction::Remove(digest) => {
            let Some(set) = data.find_mut(&digest) else { return };
            set.is_deleted = true;
            let mut text = format!("Removed the set “{}”.", set.name);
            let was_used = draft::set_digest(&context.build.draft) == Some(&digest);
            if was_used {
                text += " The next race is on MNIST.";
                text.extend(context.build.use_set(ChosenSet::mnist()).map(|note| format!(" {note}")));
            }
            shell.inform_with_undo(text, Some(Undo::Set { digest: digest.clone(), was_used }));
            shell.effects.push(update(digest, "is_deleted", true.into()));
        }
        DataAction::Restore(digest) => {
            let Some(set) = data.find_mut(&digest) else { return };
            set.is_deleted = false;
            withdraw_undo(&digest, shell);
            shell.effects.push(update(digest, "is_deleted", false.into()));
        }
        DataAction::Erase(digest) if data.find_mut(&digest).is_some_and(|set| set.is_deleted) => {
            data.sets.retain(|set| set.source.digest != digest);
            withdraw_undo(&digest, shell);
            let records = vec![(ObjectStore::Sets, digest.clone()), (ObjectStore::Blobs, digest)];
            shell.effects.push(Effect::DeleteRecords(records));
        }
        DataAction::Erase(_) => {}
        DataAction::Share { agent, name, is_shared } => {
            let own = data.offers.all.iter_mut().filter(|offer| offer.origin.agent.as_ref() == Some(&agent));
            own.filter(|offer| offer.set.name == name).for_each(|offer| offer.is_shared = Some(is_shared));
            shell.effects.push(Effect::Send(agent.clone(), Request::Share { name, shared: is_shared }));
            data.offers.sharing = Some(agent.clone());
            // If the agent refuses, its list puts the box right again.
            shell.effects.push(Effect::Send(agent, Request::Sets));
        }
        DataAction::Fetching(digest, fraction) => data.fetching = fraction.map(|fraction| (digest, fraction)),
        DataAction::Retry => data.gallery.retry(),
        DataAction::Collect(action) => collection::reduce(&mut data.collection, action, shell),
        DataAction::Packed(outcome) => {
            data.collection.is_packing = false;
            match outcome {
                Ok((source, details)) => use_collection(data, source, details, context, shell),
                Err(problem) => shell.complain(format!("The pictures did not become a set: {problem}.")),
            }
        }
    }
}

/// Catches up with the rest of the page, after every action.
pub(crate) fn refresh(
    data: &mut DataState,
    is_in_view: bool,
    build: &BuildState,
    agents: &AgentsState,
    shell: &mut Shell,
) {
    if data.offers.locate(agents, &mut shell.effects) || !is_in_view {
        data.gallery.retry();
    }
    if is_in_view {
        data.gallery.refresh(&build.draft, shell);
    }
    collection::refresh(&mut data.collection, is_in_view, shell);
}

/// Adds a set to the list, and stores it with the pack that was made last.
fn keep(data: &mut DataState, name: &str, source: Source, details: Details, shell: &mut Shell) -> StoredSet {
    let digest = source.digest.clone();
    let set = StoredSet { name: data.free_name(name, Some(&digest)), source, details, is_deleted: false };
    let record = serde_json::to_string(&set).unwrap_or_default();
    shell.effects.push(Effect::StoreSet { digest: digest.clone(), record });
    data.sets.retain(|known| known.source != set.source);
    data.sets.push(set.clone());
    data.unstored.push(digest);
    data.gallery.retry();
    set
}

/// Keeps the collected pictures as a set, and puts a net for them into the editor, unless a lesson has locked that.
fn use_collection(data: &mut DataState, source: Source, details: Details, context: &mut Context, shell: &mut Shell) {
    let own = if source.shape[0] == Medium::Pad.shape().channels { "my drawings" } else { "my pictures" };
    let name = data.find(&source.digest).map_or(own, |known| &known.name).to_owned();
    let set = keep(data, &name, source, details, shell);
    let Some(spec) = collection::spec_for(&set).filter(|_| !context.locks.locks_some_of_the_spec()) else {
        return reduce(data, DataAction::Use(Some(set.source.digest)), context, shell);
    };
    let undo = context.build.displace(spec, None);
    shell.inform_with_undo(format!("Kept the set “{}”, and chose a small net for it.", set.name), undo);
}

/// Takes the file worker's answer about the picked files.
pub(crate) fn receive_preview(data: &mut DataState, answer: Result<Answer, String>, shell: &mut Shell) {
    data.questions = data.questions.saturating_sub(1);
    data.preview = match answer {
        _ if data.questions > 0 || data.preview == Loadable::Idle => return,
        Ok(Answer::Data(preview)) => Loadable::Loaded(preview),
        Ok(Answer::NeedsSwitch(problem, cure)) => {
            data.cure = Some(cure);
            Loadable::Failed(problem)
        }
        other => Loadable::Failed(other.err().unwrap_or_default()),
    };
    if std::mem::take(&mut data.is_new) {
        let known = data.previewed().and_then(|digest| data.find(digest));
        data.name = known.map_or_else(|| data.free_name(&data.name, None), |known| known.name.clone());
        shell.effects.push(Effect::ScrollTo("preview"));
    }
}

fn read_files(data: &mut DataState, shell: &mut Shell) {
    if data.questions > 0 {
        shell.effects.push(Effect::StopReading);
    }
    data.preview = Loadable::Loading;
    data.progress = 0.0;
    data.cure = None;
    data.questions += 1;
    shell
        .effects
        .push(Effect::Ask(Question::File(FileQuestion::ImportData(data.switches.clone())), Attachment::Picked));
}

fn withdraw_undo(set: &str, shell: &mut Shell) {
    shell.withdraw_undo(|undo| matches!(undo, Undo::Set { digest, .. } if digest == set));
}

/// Makes a set's first name from the path of its first file.
fn name_for(file: &str) -> String {
    let stem = file.split(['/', '.']).find(|part| !part.is_empty()).unwrap_or_default().to_lowercase();
    let is_idx = !file.contains('/') && ["idx", "ubyte"].iter().any(|sign| file.to_lowercase().contains(sign));
    let own: Vec<_> = stem.split('-').filter(|word| !is_idx || !IDX_WORDS.contains(word)).collect();
    Some(own.join("-")).filter(|name| !name.trim().is_empty()).unwrap_or_else(|| "my images".into())
}
