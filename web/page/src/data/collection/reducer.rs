//! Fills, names and empties classes, and stores each change at once.

use super::action::CollectAction;
use super::record;
use super::state::{Class, Collection, MOST_CLASSES, MOST_PICTURES, Medium, Picture, TEST_SHARE};
use crate::shell::{Collecting, Effect, Loadable, Shell, Undo};

const LONGEST_NAME: usize = 40;

pub(crate) fn reduce(collection: &mut Collection, action: CollectAction, shell: &mut Shell) {
    match action {
        CollectAction::Open(medium) => {
            collection.open = medium;
            if medium == Some(Medium::Camera) && collection.has_webcam {
                reduce(collection, CollectAction::StartCamera, shell);
            }
            shell.effects.push(Effect::ScrollTo("preview"));
        }
        CollectAction::Loaded(Some(records)) => record::load(collection, records),
        CollectAction::Loaded(None) => collection.stored = Loadable::Loaded(()),
        CollectAction::AddClass => {
            if let Some(medium) = collection.open.filter(|&medium| collection.of(medium).count() < MOST_CLASSES) {
                let class = add_class(collection, medium);
                ask(shell, Collecting::Store(record::store(class, &[])));
            }
        }
        CollectAction::Rename(id, name) => rename(collection, id, &name, shell),
        CollectAction::RemoveClass(id) => {
            let Some(class) = collection.classes.extract_if(.., |class| class.id == id).next() else { return };
            let ids = class.pictures.iter().map(|picture| picture.id).chain([id]);
            ask(shell, Collecting::Store(ids.map(record::delete).collect()));
            shell.inform_with_undo(format!("Removed the class “{}”.", class.name), Some(Undo::Pictures));
            collection.removed = Some(class);
        }
        CollectAction::RemovePicture { class, picture } => {
            let Some(class) = collection.class_mut(class) else { return };
            let pictures = class.pictures.extract_if(.., |known| known.id == picture).collect();
            ask(shell, Collecting::Store(vec![record::delete(picture)]));
            let text = format!("Removed a {} of “{}”.", class.medium.noun(), class.name);
            shell.inform_with_undo(text, Some(Undo::Pictures));
            collection.removed = Some(Class { pictures, ..class.clone() });
        }
        CollectAction::Restore => restore(collection, shell),
        CollectAction::StartCamera if matches!(collection.camera, Loadable::Idle | Loadable::Failed(_)) => {
            collection.camera = Loadable::Loading;
            ask(shell, Collecting::StartCamera);
        }
        CollectAction::Camera(outcome) if collection.camera != Loadable::Idle => {
            collection.camera = outcome.map_or_else(Loadable::Failed, Loadable::Loaded);
            collection.recording = None;
        }
        CollectAction::Hold(class) if collection.camera == Loadable::Loaded(()) => {
            collection.recording = Some(class);
            collection.recordings += 1;
            reduce(collection, CollectAction::Due(collection.recordings), shell);
        }
        CollectAction::Release => collection.recording = None,
        CollectAction::Due(number) => {
            if let Some(class) = collection.recording.filter(|_| number == collection.recordings) {
                ask(shell, Collecting::Snap(class));
                ask(shell, Collecting::Wait(number));
            }
        }
        CollectAction::Taken(class, pixels) => {
            let planes = (0..3).flat_map(|channel| pixels.iter().skip(channel).step_by(4));
            add_picture(collection, class, planes.copied().collect(), shell);
        }
        CollectAction::Pen(point, is_first) => collection.drawing.add(point, is_first),
        CollectAction::Wipe => collection.drawing.strokes.clear(),
        CollectAction::AddDrawing(class) => match collection.drawing.image() {
            Some(image) if add_picture(collection, class, image.into(), shell) => collection.drawing.strokes.clear(),
            Some(_) => {}
            None => shell.complain("Draw something on the pad first."),
        },
        CollectAction::Train => {
            let is_ready = |&medium: &Medium| !collection.is_packing && collection.lack(medium).is_none();
            if let Some(medium) = collection.open.filter(is_ready) {
                collection.is_packing = true;
                ask(shell, packing(collection, medium));
            }
        }
        CollectAction::StartCamera | CollectAction::Camera(_) | CollectAction::Hold(_) => {}
    }
}

/// Reads what is stored when it is first needed, keeps two classes to fill, and lets nobody be filmed unseen.
pub(crate) fn refresh(collection: &mut Collection, is_in_view: bool, shell: &mut Shell) {
    if let Some(medium) = collection.open {
        if collection.stored.begin() {
            ask(shell, Collecting::Load);
        }
        while collection.stored == Loadable::Loaded(()) && collection.of(medium).count() < 2 {
            add_class(collection, medium);
        }
    }
    if collection.camera != Loadable::Idle && !(is_in_view && collection.open == Some(Medium::Camera)) {
        collection.camera = Loadable::Idle;
        collection.recording = None;
        ask(shell, Collecting::StopCamera);
    }
}

fn ask(shell: &mut Shell, effect: Collecting) {
    shell.effects.push(Effect::Collect(effect));
}

fn add_class(collection: &mut Collection, medium: Medium) -> &Class {
    let mut names = (1..).map(|number| format!("Class {number}"));
    let name = names.find(|name| collection.of(medium).all(|class| class.name != *name)).unwrap_or_default();
    let id = collection.new_id();
    collection.classes.push(Class { id, medium, name, pictures: Vec::new() });
    &collection.classes[collection.classes.len() - 1]
}

fn rename(collection: &mut Collection, id: u64, name: &str, shell: &mut Shell) {
    let name = format!("{:.LONGEST_NAME$}", name.trim());
    let Some(medium) = collection.open.filter(|_| !name.is_empty()) else { return };
    if collection.of(medium).any(|class| class.id != id && class.name == name) {
        return shell.complain(format!("Another class is called “{name}”. Choose another name."));
    }
    if let Some(class) = collection.class_mut(id) {
        class.name = name;
        ask(shell, Collecting::Store(record::store(class, &[])));
    }
}

/// Returns whether the class has taken it.
fn add_picture(collection: &mut Collection, class: u64, pixels: Vec<u8>, shell: &mut Shell) -> bool {
    let picture = Picture { id: collection.new_id(), pixels: pixels.into() };
    let Some(class) = collection.class_mut(class) else { return false };
    if class.pictures.len() >= MOST_PICTURES {
        let noun = class.medium.noun();
        shell.inform(format!(
            "“{}” has {MOST_PICTURES} {noun}s, which is the limit. Remove some to add others.",
            class.name
        ));
        collection.recording = None;
        return false;
    }
    ask(shell, Collecting::Store(record::store(class, std::slice::from_ref(&picture))));
    class.pictures.push(picture);
    true
}

fn restore(collection: &mut Collection, shell: &mut Shell) {
    let Some(removed) = collection.removed.take() else { return };
    match collection.class_mut(removed.id) {
        Some(class) => {
            ask(shell, Collecting::Store(record::store(class, &removed.pictures)));
            class.pictures.extend(removed.pictures);
            class.pictures.sort_by_key(|picture| picture.id);
        }
        None => {
            // An empty class may have stood in for it.
            let is_stand_in = |class: &Class| class.id > removed.id && class.name == removed.name;
            collection
                .classes
                .retain(|class| class.medium != removed.medium || !is_stand_in(class) || !class.pictures.is_empty());
            ask(shell, Collecting::Store(record::store(&removed, &removed.pictures)));
            collection.classes.push(removed);
            collection.classes.sort_by_key(|class| class.id);
        }
    }
}

/// Keeps each class's newest pictures for the test. A recording's frames are nearly alike, so a test on frames from
/// among the training ones would flatter the net. The classes take turns, so that any first few images have them all.
fn packing(collection: &Collection, medium: Medium) -> Collecting {
    let classes: Vec<_> = collection.of(medium).filter(|class| !class.pictures.is_empty()).collect();
    let mut parts = [Vec::new(), Vec::new()];
    for (label, Class { pictures, .. }) in (0..).zip(classes.iter().copied()) {
        let (train, test) = pictures.split_at(pictures.len() - pictures.len() / TEST_SHARE);
        for (part, own) in parts.iter_mut().zip([train, test]) {
            part.extend(own.iter().enumerate().map(|(turn, picture)| (turn, label, picture.pixels.clone())));
        }
    }
    let parts = parts.map(|mut part| {
        part.sort_by_key(|&(turn, ..)| turn);
        part.into_iter().map(|(_, label, pixels)| (label, pixels)).collect()
    });
    let class_names = classes.iter().map(|class| class.name.clone()).collect();
    Collecting::Pack { shape: medium.shape(), class_names, parts }
}
