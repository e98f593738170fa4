//! Previews, stores, renames and removes data sets.

use derby_protocol::catalogue::Part;
use derby_studio::{Answer, FileQuestion, Preview, Question};

use super::action::DataAction;
use super::state::{DataState, StoredSet};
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
            read_files(data, shell);
            shell.show_tab(Tab::Data);
        }
        DataAction::Switch(switches) => {
            data.switches = switches;
            if data.preview != Loadable::Idle {
                read_files(data, shell);
            }
        }
        DataAction::Name(name) | DataAction::Rename(_, name) if name.trim().is_empty() => {}
        DataAction::Name(name) => data.name = data.free_name(&name, data.previewed()),
        DataAction::Keep => {
            let Loadable::Loaded(Preview { source, details, .. }) = std::mem::take(&mut data.preview) else { return };
            let digest = source.digest.clone();
            let set = StoredSet { name: data.free_name(&data.name, Some(&digest)), source, details, is_deleted: false };
            let record = serde_json::to_string(&set).unwrap_or_default();
            shell.effects.push(Effect::StoreSet { digest: digest.clone(), record });
            data.sets.retain(|known| known.source != set.source);
            data.sets.push(set);
            data.unstored.push(digest.clone());
            reduce(data, DataAction::Use(Some(digest)), context, shell);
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
        DataAction::Erase(digest) if data.find(&digest).is_some_and(|set| set.is_deleted) => {
            data.sets.retain(|set| set.source.digest != digest);
            withdraw_undo(&digest, shell);
            let records = vec![(ObjectStore::Sets, digest.clone()), (ObjectStore::Blobs, digest)];
            shell.effects.push(Effect::DeleteRecords(records));
        }
        DataAction::Erase(_) => {}
    }
}

/// Takes the studio's answer about the picked files.
pub(crate) fn receive_preview(data: &mut DataState, answer: Result<Answer, String>, shell: &mut Shell) {
    data.questions = data.questions.saturating_sub(1);
    data.preview = match answer {
        _ if data.questions > 0 => return,
        Ok(Answer::Data(preview)) => Loadable::Loaded(preview),
        other => Loadable::Failed(other.err().unwrap_or_default()),
    };
    if std::mem::take(&mut data.is_new) {
        let known = data.previewed().and_then(|digest| data.find(digest));
        data.name = known.map_or_else(|| data.free_name(&data.name, None), |known| known.name.clone());
        shell.effects.push(Effect::ScrollTo("preview"));
    }
}

fn read_files(data: &mut DataState, shell: &mut Shell) {
    data.preview = Loadable::Loading;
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
