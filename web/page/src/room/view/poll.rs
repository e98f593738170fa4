//! The class's guesses in the present lesson, and who has finished it.

use derby_protocol::room::{Desk, Member, Order, Poll, Revealed, Stage, Tally};
use yew::prelude::*;

use crate::ui::controls::button;
use crate::ui::format;

/// The groups that the class falls into, each with its heading and its name in the page's markup.
const GROUPS: [(Option<Stage>, &str, &str); 4] = [
    (None, "No guess yet", "none"),
    (Some(Stage::Guessed), "Guessed", "guessed"),
    (Some(Stage::Running), "Running", "running"),
    (Some(Stage::Finished), "Finished", "finished"),
];

/// Draws the teacher's card. It is on the projector, so it never says who guessed what.
pub(super) fn card(poll: &Poll, desk: &Desk, order: &Callback<Order>) -> Html {
    let reveal = |revealed| move || Order::Reveal { revealed };
    let class = desk.members.len();
    // One button takes each step in turn, so that it keeps the keyboard's focus.
    let (text, next, is_ready) = match poll.revealed {
        Revealed::Nothing => ("Reveal the guesses", Revealed::Guesses, true),
        Revealed::Guesses => ("Reveal the answer", Revealed::Answer, poll.finished > 0),
        Revealed::Answer => ("Hide the answer", Revealed::Guesses, true),
    };
    let step = is_ready.then(|| order.reform(move |_: MouseEvent| Order::Reveal { revealed: next }));
    let note = match poll.revealed {
        Revealed::Nothing => "Nobody sees the spread until you reveal it.",
        _ if poll.finished == 0 => "Everyone sees the spread. The answer comes from the first finished run.",
        _ => "Everyone sees this on their own page too.",
    };
    html! {
        <section class="card poll" aria-label="Guesses">
            <div class="title">
                <h2>{ &poll.title }</h2>
                <p class="turnout" aria-live="polite" data-turnout="">
                    <span><b>{ poll.guessed }</b>{ format!(" of {class} guessed") }</span>
                    { " " }
                    <span><b>{ poll.finished }</b>{ " finished" }</span>
                </p>
            </div>
            <p class="question">{ &poll.question }</p>
            { spread(poll, None) }
            <div class="row heading">
                <button class={(poll.revealed != Revealed::Answer).then_some("primary")} aria-disabled={(!is_ready).then_some("true")} onclick={step}>{ text }</button>
                if poll.revealed != Revealed::Nothing {
                    { button("Hide the guesses", order, reveal(Revealed::Nothing)) }
                }
                <small>{ note }</small>
            </div>
            <div class="roll-call">{ for GROUPS.into_iter().map(|each| group(each, &desk.members)) }</div>
        </section>
    }
}

/// Draws a bar for each choice. `own` is a participant's own guess.
pub(super) fn spread(poll: &Poll, own: Option<&str>) -> Html {
    let choice = |tally: &Tally| {
        let right = tally.right.filter(|&right| right > 0).map(|right| match right == poll.finished {
            true => "✓ Right".into(),
            // A lesson about speed comes out differently from one device to the next.
            false => format!("✓ Right on {right} of {}", format::counted(poll.finished, "device")),
        });
        let share = |guesses| format!("{:.0}%", 100.0 * guesses as f64 / poll.guessed.max(1) as f64);
        html! {
            <li class={right.is_some().then_some("right")} data-choice={tally.text.clone()} data-guesses={tally.guesses.map(|guesses| guesses.to_string())}>
                <span>
                    { &tally.text }
                    if own == Some(&tally.text) {
                        <em>{ " Your guess" }</em>
                    }
                    if let Some(right) = right {
                        <b>{ " " }{ right }</b>
                    }
                </span>
                <progress aria-hidden="true" max={poll.guessed.max(1).to_string()} value={tally.guesses.unwrap_or(0).to_string()} />
                <span class="votes">
                    if let Some(guesses) = tally.guesses {
                        <b>{ guesses }</b>{ " " }<small>{ share(guesses) }</small>
                    } else {
                        <small>{ "hidden" }</small>
                    }
                </span>
            </li>
        }
    };
    html! { <ul class="spread" aria-label="The class's guesses">{ for poll.choices.iter().map(choice) }</ul> }
}

fn group((stage, heading, name): (Option<Stage>, &'static str, &'static str), class: &[Member]) -> Html {
    let members: Vec<_> = class.iter().filter(|member| member.stage == stage).collect();
    html! {
        <div data-stage={name}>
            <h3>{ heading }{ " " }<span>{ members.len() }</span></h3>
            <ul>
                for member in members {
                    <li key={member.id.clone()}>{ &member.nickname }{ (!member.is_present).then_some(" (away)") }</li>
                }
            </ul>
        </div>
    }
}
