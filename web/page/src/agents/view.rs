//! The agents that the page knows, their stored runs, and the form that adds one.

use derby_protocol::wire::{Role, RunSummary};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::action::AgentAction;
use super::agent::{Agent, Cause, Connection, HOME};
use super::run_state::RunState;
use super::state::AgentsState;
use crate::ui::time::local_time;
use crate::ui::{format, term, with_terms};

/// The user's wish to see one of an agent's stored runs as a race.
#[derive(Clone)]
pub(crate) struct OpenRun {
    /// The agent's address.
    pub agent: String,
    pub run: String,
    /// Whether to run it again.
    pub again: bool,
}

pub(crate) fn card(
    agents: &AgentsState,
    is_racing: bool,
    send: &Callback<AgentAction>,
    open: &Callback<OpenRun>,
) -> Html {
    html! {
        <section class="card agents" aria-labelledby="agents">
            <h2 id="agents">{ term("Agents") }</h2>
            <div class="agent-list">
                for agent in &agents.known {
                    { entry(agent, &agents.browser.origin(), is_racing, send, open) }
                }
            </div>
            <AddForm add={send.clone()} />
            if let Some(problem) = &agents.add_problem {
                <p class="problem" role="alert">{ problem }</p>
            }
        </section>
    }
}

fn entry(agent: &Agent, origin: &str, is_racing: bool, send: &Callback<AgentAction>, open: &Callback<OpenRun>) -> Html {
    let address = agent.link.address.clone();
    let connection = match agent.connection {
        Connection::Connected => "connected",
        Connection::Connecting => "connecting",
        Connection::Failed(_) | Connection::Refused(_) => "disconnected",
    };
    // Nobody but its own watchers hears that a run was paused.
    let listed = address.clone();
    let list = send.reform(move |_| AgentAction::ListRuns { agent: listed.clone() });
    html! {
        <div class="agent" key={address.clone()} data-agent={agent.label().to_owned()} data-contact={connection}>
            <div class="lane-name">
                { agent.label() }
                if agent.name != HOME || agent.connection != Connection::Connected {
                    <button class="small" aria-label={format!("Forget {}", agent.label())} onclick={send.reform(move |_| AgentAction::Forget { agent: address.clone() })}>{ "Forget" }</button>
                }
            </div>
            <small>{ agent.link.authority() }</small>
            if let Some(problem) = agent.problem(origin) {
                <small class="caution">{ problem }</small>
                if matches!(agent.connection, Connection::Failed(Cause::Certificate | Cause::CertificateOrUnreachable)) {
                    <small>
                        <a href={format!("{}health", agent.link.address)} target="_blank" rel="noreferrer">{ "Open the agent" }</a>
                        { agent.link.fingerprint.as_ref().map(|fingerprint| format!(", and check that its SHA-256 fingerprint starts with {fingerprint:.16}.")) }
                    </small>
                }
            } else {
                <small>{ with_terms(&summary(agent)) }</small>
                if !agent.runs.is_empty() {
                    <details ontoggle={list}>
                        <summary>{ "Latest runs" }</summary>
                        <ul>
                            for stored in &agent.runs {
                                { run(agent, stored, is_racing, send, open) }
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
        0 => "No devices until a [node] joins".into(),
        1 => "1 device".into(),
        count => format!("{count} devices"),
    };
    let load = agent.welcome.status.load.map(|load| format!("load {:.0}%", 100.0 * load));
    let guest = (agent.welcome.role == Role::Guest).then(|| "as a guest".into());
    [Some(devices), load, guest].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// Says how a run in an agent's list stands.
pub(crate) fn state_in_words(run: &RunSummary) -> &str {
    let is_paused = run.paused && RunState::from_name(&run.state) == Some(RunState::Running);
    if is_paused { RunState::Paused.name() } else { &run.state }
}

fn run(
    agent: &Agent,
    stored: &RunSummary,
    is_racing: bool,
    send: &Callback<AgentAction>,
    open: &Callback<OpenRun>,
) -> Html {
    let button = |text: &'static str, disabled: bool, onclick: Callback<MouseEvent>| {
        html! { <button class="small" {disabled} {onclick}>{ text }</button> }
    };
    let opener = |text: &'static str, again: bool| {
        let wish = OpenRun { agent: agent.link.address.clone(), run: stored.run.clone(), again };
        button(text, is_racing, open.reform(move |_| wish.clone()))
    };
    let address = agent.link.address.clone();
    let id = stored.run.clone();
    let cancel = send.reform(move |_| AgentAction::CancelRun { agent: address.clone(), run: id.clone() });
    html! {
        <li key={stored.run.clone()}>
            { format!("{:.40} on {}: {}", stored.spec["name"].as_str().unwrap_or("A spec"), stored.device, state_in_words(stored)) }
            { stored.accuracy.map(|accuracy| format!(", {}", format::percent(accuracy))) }
            <small>{ local_time(1000.0 * stored.submitted as f64) }</small>
            { opener("Open", false) }
            if !stored.has_ended() {
                { button("Cancel", false, cancel) }
            } else if RunState::from_name(&stored.state) == Some(RunState::Failed) {
                { opener("Run again", true) }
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
