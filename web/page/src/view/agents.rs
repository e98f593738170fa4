//! The agents that the page knows, their stored runs, and the form that adds one.

use derby_protocol::wire::{Role, RunSummary};
use wasm_bindgen::JsValue;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::{format, wording};
use crate::model::action::{Action, AgentAction};
use crate::model::agent::{Agent, Cause, Contact, HOME};
use crate::model::state::State;

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let send = send.reform(Action::Agent);
    html! {
        <section class="card agents" aria-labelledby="agents">
            <h2 id="agents">{ "Agents" }</h2>
            <div class="agent-list">
                for agent in &state.hardware.agents {
                    { entry(state, agent, &send) }
                }
            </div>
            <AddForm add={send} />
            if let Some(problem) = &state.add_problem {
                <p class="problem" role="alert">{ problem }</p>
            }
        </section>
    }
}

fn entry(state: &State, agent: &Agent, send: &Callback<AgentAction>) -> Html {
    let address = agent.link.address.clone();
    let contact = match agent.contact {
        Contact::Connected => "connected",
        Contact::Connecting => "connecting",
        _ => "disconnected",
    };
    // Nobody but its own watchers hears that a run was paused.
    let listed = address.clone();
    let list = send.reform(move |_| AgentAction::ListRuns { agent: listed.clone() });
    html! {
        <div class="agent" key={address.clone()} data-agent={agent.label().to_owned()} data-contact={contact}>
            <div class="lane-name">
                { agent.label() }
                if agent.name != HOME || agent.contact != Contact::Connected {
                    <button class="small" aria-label={format!("Forget {}", agent.label())} onclick={send.reform(move |_| AgentAction::Forget { agent: address.clone() })}>{ "Forget" }</button>
                }
            </div>
            <small>{ agent.link.authority() }</small>
            if let Some(problem) = agent.problem(&state.hardware.origin()) {
                <small class="caution">{ problem }</small>
                if matches!(agent.contact, Contact::Failed(Cause::Certificate | Cause::CertificateOrUnreachable)) {
                    <small>
                        <a href={format!("{}health", agent.link.address)} target="_blank" rel="noreferrer">{ "Open the agent" }</a>
                        { agent.link.fingerprint.as_ref().map(|fingerprint| format!(", and check that its SHA-256 fingerprint starts with {fingerprint:.16}.")) }
                    </small>
                }
            } else {
                <small>{ summary(agent) }</small>
                if !agent.runs.is_empty() {
                    <details ontoggle={list}>
                        <summary>{ "Latest runs" }</summary>
                        <ul>
                            for stored in &agent.runs {
                                { run(agent, stored, state.is_racing(), send) }
                            }
                        </ul>
                    </details>
                }
            }
        </div>
    }
}

fn summary(agent: &Agent) -> String {
    let devices = match agent.devices().len() {
        0 => "No devices until a node joins".into(),
        1 => "1 device".into(),
        count => format!("{count} devices"),
    };
    let load = agent.welcome.status.load.map(|load| format!("load {:.0}%", 100.0 * load));
    let guest = (agent.welcome.role == Role::Guest).then(|| "as a guest".into());
    [Some(devices), load, guest].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn run(agent: &Agent, stored: &RunSummary, racing: bool, send: &Callback<AgentAction>) -> Html {
    let button = |text: &'static str, disabled: bool, action: fn(String, String) -> AgentAction| {
        let (agent, run) = (agent.link.address.clone(), stored.run.clone());
        html! { <button class="small" {disabled} onclick={send.reform(move |_| action(agent.clone(), run.clone()))}>{ text }</button> }
    };
    let submitted =
        js_sys::Date::new(&(1000.0 * stored.submitted as f64).into()).to_locale_string("default", &JsValue::UNDEFINED);
    html! {
        <li key={stored.run.clone()}>
            { format!("{:.40} on {}: {}", stored.spec["name"].as_str().unwrap_or("A spec"), stored.device, wording::stored_run(stored)) }
            { stored.accuracy.map(|accuracy| format!(", {}", format::percent(accuracy))) }
            <small>{ String::from(submitted) }</small>
            { button("Open", racing, |agent, run| AgentAction::OpenRun { agent, run, again: false }) }
            if !stored.has_ended() {
                { button("Cancel", false, |agent, run| AgentAction::CancelRun { agent, run }) }
            } else if stored.state == "failed" {
                { button("Run again", racing, |agent, run| AgentAction::OpenRun { agent, run, again: true }) }
            }
        </li>
    }
}

#[derive(PartialEq, Properties)]
struct AddFormProps {
    add: Callback<AgentAction>,
}

#[component]
fn AddForm(AddFormProps { add }: &AddFormProps) -> Html {
    let fields = [use_node_ref(), use_node_ref()];
    let [link, name] = fields.clone();
    let onsubmit = add.reform(move |event: SubmitEvent| {
        event.prevent_default();
        // The link holds a token, so it does not stay on the screen.
        let [link, name] = fields.each_ref().map(|field| {
            let input = field.cast::<HtmlInputElement>();
            let text = input.as_ref().map(HtmlInputElement::value).unwrap_or_default();
            input.inspect(|input| input.set_value(""));
            text
        });
        AgentAction::Add { link, name }
    });
    html! {
        <form {onsubmit}>
            <input ref={link} aria-label="Agent's link" placeholder="Another agent's link" required=true autocomplete="off" spellcheck="false" />
            <input ref={name} aria-label="Agent's name" placeholder="Name (optional)" autocomplete="off" spellcheck="false" />
            <button class="small">{ "Add agent" }</button>
        </form>
    }
}
