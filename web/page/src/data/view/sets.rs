//! The list of sets to choose from: MNIST, those in this browser, and those on offer.

use serde_json::Value;
use yew::prelude::*;

use super::classes::sizes;
use crate::build::draft;
use crate::data::action::DataAction;
use crate::data::offers::Offer;
use crate::data::state::DataState;
use crate::data::stored::StoredSet;
use crate::ui::fields::TextBox;
use crate::ui::{deleted, focus, format};

pub(super) fn view(data: &DataState, net: &Value, send: &Callback<DataAction>) -> Html {
    let used = draft::set_digest(net);
    let removed = data.sets.iter().filter(|set| set.is_deleted).map(|set| (&*set.source.digest, &*set.name));
    let row = |set: &StoredSet, is_stored: bool| {
        let digest = &set.source.digest;
        html! {
            <SetRow
                key={digest.clone()} name={set.name.clone()} size={sizes(set.source.size(), set.source.shape)}
                digest={Some(digest.clone())} {is_stored} is_used={used == Some(digest)} send={send.clone()}
            >
                { for data.offers.of(digest).map(|offer| place(offer, send)) }
            </SetRow>
        }
    };
    // A set that is in several places has one row, under the name by which it is found first.
    let is_first = |set: &&StoredSet| data.find(&set.source.digest).is_some_and(|found| std::ptr::eq(found, *set));
    let stored = data.sets.iter().filter(|set| !set.is_deleted).map(|set| row(set, true));
    let offered = data.offers.all.iter().map(|offer| &offer.set).filter(is_first).map(|set| row(set, false));
    html! {
        <div>
            <h3>{ "Choose a set" }</h3>
            <ul class="sets" aria-label="Data sets">
                <SetRow
                    key="mnist" name="MNIST" size={sizes(derby_dataset::BUILT_IN[0].1, [1, 28, 28])} digest={None::<String>}
                    is_stored=false is_used={used.is_none() && !draft::is_synthetic(net)} send={send.clone()}
                />
                { for stored.chain(offered) }
            </ul>
            { deleted::view("Removed sets", removed, &send.reform(DataAction::Restore), &send.reform(DataAction::Erase)) }
        </div>
    }
}

/// Says where a set is on offer. The owner gets a box to share it.
fn place(offer: &Offer, send: &Callback<DataAction>) -> Html {
    let size = format::bytes(offer.origin.bytes.max(1 << 20));
    let Some(agent) = offer.origin.agent.clone() else {
        return html! { <small>{ format!("On this site · {size}") }</small> };
    };
    let name = offer.set.name.clone();
    let label = format!("Share with guests and a workshop: {name}");
    let is_shared = offer.is_shared == Some(true);
    let onchange =
        send.reform(move |_| DataAction::Share { agent: agent.clone(), name: name.clone(), is_shared: !is_shared });
    html! {
        <>
            <small>{ format!("In the library of {} · {size}", offer.machine) }</small>
            if offer.is_shared.is_some() {
                <label class="check">
                    <input type="checkbox" aria-label={label} checked={is_shared} {onchange} />{ "Share with guests and a workshop" }
                </label>
            }
        </>
    }
}

#[derive(PartialEq, Properties)]
struct SetRowProps {
    name: AttrValue,
    size: String,
    /// The set's digest, or `None` for MNIST.
    digest: Option<String>,
    /// Whether this browser keeps it, so that it can be renamed and removed.
    is_stored: bool,
    is_used: bool,
    send: Callback<DataAction>,
    #[prop_or_default]
    children: Html,
}

#[component]
fn SetRow(SetRowProps { name, size, digest, is_stored, is_used, send, children }: &SetRowProps) -> Html {
    let is_renaming = use_state(|| false);
    let chosen = digest.clone();
    let tools = digest.clone().filter(|_| *is_stored).map(|digest| {
        let begin = is_renaming.setter();
        let end = is_renaming.setter();
        let renamed = digest.clone();
        let rename = send.reform(move |name| {
            end.set(false);
            DataAction::Rename(renamed.clone(), name)
        });
        let begin = move |_| {
            begin.set(true);
            focus::focus_soon("set-name");
        };
        html! {
            <>
                if *is_renaming {
                    <TextBox id="set-name" name={format!("New name of {name}")} placeholder="A name" text={name.to_string()} set={rename} />
                } else {
                    <button class="small" aria-label={format!("Rename {name}")} onclick={begin}>{ "Rename" }</button>
                }
                <button class="small" aria-label={format!("Remove {name}")} onclick={send.reform(move |_| DataAction::Remove(digest.clone()))}>{ "Remove" }</button>
            </>
        }
    });
    html! {
        <li class="row">
            <label class="check"><input type="radio" name="set" checked={*is_used} onchange={send.reform(move |_| DataAction::Use(chosen.clone()))} /><b>{ name }</b></label>
            { tools }
            <small>{ size }</small>
            { children.clone() }
        </li>
    }
}
