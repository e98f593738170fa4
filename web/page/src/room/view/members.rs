//! Who is here and on what, and the teacher's hold on their runs.

use derby_protocol::room::{Desk, Member, Order};
use yew::prelude::*;

use crate::ui::controls::button;
use crate::ui::fields::Menu;
use crate::ui::format;

const CAPS: [u32; 5] = [0, 10, 60, 300, 1800];

pub(super) fn view(desk: &Desk, order: &Callback<Order>) -> Html {
    let present = desk.members.iter().filter(|member| member.is_present).count();
    let away = Some(desk.members.len() - present).filter(|&away| away > 0).map(|away| format!(", {away} away"));
    html! {
        <section class="card" aria-label="Participants">
            <h2>{ format!("{present} here") }{ away }</h2>
            <ul class="members">{ for desk.members.iter().map(|each| member(each, order)) }</ul>
            <div class="row">
                { cap("Everyone's runs on the agent".into(), None, desk.cap, order) }
                if desk.members.iter().any(|member| member.runs > 0) {
                    { button("Stop everyone's runs", order, || Order::StopRuns { member: None }) }
                }
            </div>
            if !desk.removed.is_empty() {
                <h3>{ "Removed" }</h3>
                <ul class="members">{ for desk.removed.iter().map(|each| removed(each, order)) }</ul>
                <small>{ "Their results are kept, and come back with them." }</small>
            }
        </section>
    }
}

fn removed(member: &Member, order: &Callback<Order>) -> Html {
    let id = member.id.clone();
    html! {
        <li key={member.id.clone()} class="title" data-removed={member.nickname.clone()}>
            <b>{ &member.nickname }</b>
            { button("Let back in", order, move || Order::Restore { member: id.clone() }) }
        </li>
    }
}

fn member(member: &Member, order: &Callback<Order>) -> Html {
    let [to_stop, to_remove] = [member.id.clone(), member.id.clone()];
    html! {
        <li key={member.id.clone()} data-member={member.nickname.clone()} data-present={member.is_present.to_string()}>
            <details>
                <summary>
                    <b>{ &member.nickname }</b>{ (!member.is_present).then_some(" (away)") }
                    <small>{ &member.hardware }</small>
                    if member.runs > 0 {
                        <small class="caution">{ format::counted(member.runs, "run") }{ " on the agent" }</small>
                    }
                </summary>
                <div class="row">
                    { cap(format!("Runs of {}", member.nickname), Some(member.id.clone()), member.cap, order) }
                    { button("Stop their runs", order, move || Order::StopRuns { member: Some(to_stop.clone()) }) }
                    { button("Remove", order, move || Order::Remove { member: to_remove.clone() }) }
                </div>
            </details>
        </li>
    }
}

fn cap(label: String, member: Option<String>, seconds: u32, order: &Callback<Order>) -> Html {
    let text =
        |cap: u32| if cap == 0 { "Not allowed".into() } else { format!("Up to {} each", format::roughly(cap.into())) };
    let caps = CAPS.into_iter().chain(Some(seconds).filter(|seconds| !CAPS.contains(seconds)));
    let options: Vec<_> = caps.map(|cap| (cap.to_string(), text(cap))).collect();
    let choose =
        order.reform(move |cap: String| Order::Cap { member: member.clone(), seconds: cap.parse().unwrap_or(seconds) });
    html! { <Menu {label} {options} value={seconds.to_string()} {choose} /> }
}
