//! The camera or the pad, beside the classes that it fills.

use derby_studio::Sheet;
use yew::prelude::*;

use super::action::CollectAction;
use super::state::{Class, Collection, MOST_CLASSES, Medium, Picture, TEST_SHARE};
use crate::shell::Loadable;
use crate::ui::controls::button;
use crate::ui::fields::TextBox;
use crate::ui::format;
use crate::ui::pad::Pad;
use crate::ui::tiles::Tiles;

/// A class shows this many of its newest pictures at first, and as many more at each press.
const SHOWN: usize = 30;

/// `pick` takes the change of a file input. The `data-fills` around it says which class its pictures are for.
pub(crate) fn view(
    collection: &Collection,
    medium: Medium,
    send: &Callback<CollectAction>,
    pick: &Callback<Event>,
) -> Html {
    let noun = medium.noun();
    let lack = collection.lack(medium);
    let is_loaded = collection.stored == Loadable::Loaded(());
    let advice = match medium {
        Medium::Camera => "Name two or more things, and take some dozens of pictures of each, from changing angles.",
        Medium::Pad => "Name two or more shapes, and draw each about ten times.",
    };
    html! {
        <section class="collection" aria-label={format!("Your own {noun}s")}>
            <div class="row heading">
                <h3>{ format!("Your own {noun}s") }</h3>
                { button("Close", send, || CollectAction::Open(None)) }
            </div>
            <small>{ format!("{advice} They are kept in this browser, and go only to the agents that you race.") }</small>
            <div class="bench">
                <div class="medium">{ if medium == Medium::Camera { camera(collection, send) } else { pad(collection, send) } }</div>
                if is_loaded {
                    <ul>
                        for class in collection.of(medium) {
                            <li key={class.id} data-collected={class.name.clone()} data-fills={(medium == Medium::Camera).then(|| class.id.to_string())}>{ class_card(collection, class, send, pick) }</li>
                        }
                    </ul>
                }
            </div>
            <div class="row heading">
                if is_loaded && collection.of(medium).count() < MOST_CLASSES {
                    { button("Add a class", send, || CollectAction::AddClass) }
                }
                <button class="train" disabled={lack.is_some() || collection.is_packing} onclick={send.reform(|_| CollectAction::Train)}>{ "Train on these" }</button>
                <small>{ lack.unwrap_or_else(|| format!("The newest {noun}s of each class, one in {TEST_SHARE}, are kept back to test the net.")) }</small>
            </div>
        </section>
    }
}

fn camera(collection: &Collection, send: &Callback<CollectAction>) -> Html {
    let start = button("Turn on the webcam", send, || CollectAction::StartCamera);
    html! {
        <>
            <video id="camera" aria-label="What the webcam sees" hidden={collection.camera != Loadable::Loaded(())} />
            { match &collection.camera {
                _ if !collection.has_webcam => html! {
                    <small>{ "Browsers give no webcam to a page on plain http. Take photos with a phone's camera, or add pictures that you have." }</small>
                },
                Loadable::Idle => start,
                Loadable::Loading => html! { <small>{ "Waiting for the webcam. Allow it, if the browser asks." }</small> },
                Loadable::Loaded(()) => html! {},
                Loadable::Failed(problem) => html! { <><p class="problem">{ problem }</p>{ start }</> },
            } }
        </>
    }
}

fn pad(collection: &Collection, send: &Callback<CollectAction>) -> Html {
    let draw = send.reform(|(point, is_first)| CollectAction::Pen(point, is_first));
    html! {
        <>
            <Pad strokes={collection.drawing.strokes.clone()} {draw} prompt="Draw here" />
            { button("Clear", send, || CollectAction::Wipe) }
            <small id="pad-keys">{ "By keyboard: the arrows move the pen, and Space lowers or lifts it." }</small>
        </>
    }
}

fn class_card(collection: &Collection, class: &Class, send: &Callback<CollectAction>, pick: &Callback<Event>) -> Html {
    let Class { id, medium, ref name, ref pictures } = *class;
    let is_filming = collection.camera == Loadable::Loaded(());
    let input = |text: &'static str, is_live: bool| {
        html! {
            <label class={classes!("file", is_live.then_some("photo"))}>
                { text }
                <input
                    type="file" accept="image/*" capture={is_live.then_some("environment")} multiple={!is_live}
                    aria-label={format!("{text} of {name}")} onchange={pick}
                />
            </label>
        }
    };
    html! {
        <>
            <div class="row heading">
                <TextBox name={format!("Name of {name}")} placeholder="A name" text={name.clone()} set={send.reform(move |name| CollectAction::Rename(id, name))} />
                <small>{ format::counted(pictures.len(), medium.noun()) }</small>
                <button class="small" aria-label={format!("Remove {name}")} onclick={send.reform(move |_| CollectAction::RemoveClass(id))}>{ "Remove" }</button>
            </div>
            <div class="row">
                if medium == Medium::Pad {
                    <button class="small" aria-label={format!("Add the drawing to {name}")} onclick={send.reform(move |_| CollectAction::AddDrawing(id))}>{ "Add the drawing" }</button>
                } else {
                    { if is_filming { record_button(class, collection.recording == Some(id), send) } else { input("Take a photo", true) } }
                    { input("Add pictures", false) }
                }
            </div>
            <Pictures class={class.clone()} send={send.clone()} />
        </>
    }
}

/// Draws a button that records for as long as a pointer or a key holds it down.
fn record_button(class: &Class, is_recording: bool, send: &Callback<CollectAction>) -> Html {
    let id = class.id;
    let on_key = |is_down: bool| {
        sometimes(send, move |event: KeyboardEvent| {
            let is_press = matches!(&*event.key(), " " | "Enter");
            is_press.then(|| event.prevent_default())?;
            (!event.repeat()).then_some(if is_down { CollectAction::Hold(id) } else { CollectAction::Release })
        })
    };
    let release = sometimes(send, move |_: PointerEvent| is_recording.then_some(CollectAction::Release));
    let once = send.clone();
    // A screen reader sends a click and nothing else.
    let onclick = move |event: MouseEvent| {
        if event.detail() == 0 {
            [CollectAction::Hold(id), CollectAction::Release].into_iter().for_each(|action| once.emit(action));
        }
    };
    html! {
        <button
            class={classes!("small", "record", is_recording.then_some("recording"))} aria-label={format!("Hold to record {}", class.name)}
            onpointerdown={sometimes(send, move |event: PointerEvent| (event.button() == 0).then_some(CollectAction::Hold(id)))}
            onpointerup={send.reform(|_| CollectAction::Release)} onpointerleave={release.clone()} onpointercancel={release}
            onkeydown={on_key(true)} onkeyup={on_key(false)} onblur={sometimes(send, move |_| is_recording.then_some(CollectAction::Release))}
            oncontextmenu={|event: MouseEvent| event.prevent_default()} {onclick}
        >{ "Hold to record" }</button>
    }
}

/// Makes a listener that sends an action for only some of its events.
fn sometimes<E>(send: &Callback<CollectAction>, action: impl Fn(E) -> Option<CollectAction> + 'static) -> Callback<E> {
    let send = send.clone();
    Callback::from(move |event| action(event).into_iter().for_each(|action| send.emit(action)))
}

#[derive(PartialEq, Properties)]
struct PicturesProps {
    class: Class,
    send: Callback<CollectAction>,
}

/// Draws a class's pictures, the newest first. Each is a button that removes it.
#[component]
fn Pictures(PicturesProps { class, send }: &PicturesProps) -> Html {
    let shown = use_state(|| SHOWN);
    let more = shown.clone();
    let tile = |(index, picture): (usize, &Picture)| {
        let label = format!("Remove {} {} of {}", class.medium.noun(), index + 1, class.name);
        let ids = [class.id, picture.id];
        let onclick = send.reform(move |_| CollectAction::RemovePicture { class: ids[0], picture: ids[1] });
        html! {
            <button key={picture.id} aria-label={label} title="Remove" {onclick}>
                <Thumbnail picture={picture.clone()} medium={class.medium} />
            </button>
        }
    };
    html! {
        <div class="pictures">
            <>{ for class.pictures.iter().enumerate().rev().take(*shown).map(tile) }</>
            if class.pictures.len() > *shown {
                <button class="small" onclick={move |_| more.set(*more + SHOWN)}>{ "Show older ones" }</button>
            }
        </div>
    }
}

#[derive(PartialEq, Properties)]
struct ThumbnailProps {
    picture: Picture,
    medium: Medium,
}

/// As a component, a picture is painted only once.
#[component]
fn Thumbnail(ThumbnailProps { picture, medium }: &ThumbnailProps) -> Html {
    html! { <Tiles sheet={Sheet::of_images(medium.shape(), &picture.pixels)} label={medium.noun()} /> }
}
