//! How to get in, large enough for the back row; and what to do when nobody does.

use std::fmt::Write;

use derby_protocol::room::{Desk, Order};
use yew::prelude::*;

use crate::ui::controls::button;
use crate::ui::fields::Menu;

/// The width of the light border that a QR reader needs, in modules.
const QUIET: usize = 4;

/// Draws the address, the code and the QR code. With `is_brief` it leaves the screen to a race or a lesson.
pub(super) fn view(desk: &Desk, is_brief: bool, order: &Callback<Order>) -> Html {
    let options: Vec<_> =
        desk.addresses.iter().map(|(address, name)| (address.clone(), format!("{address} ({name})"))).collect();
    let is_empty = !desk.members.iter().any(|member| member.is_present);
    html! {
        <section class={classes!("card", "invitation", is_brief.then_some("brief"))} aria-label="Invitation">
            <div>
                <small>{ "Open" }</small>
                <p class="address" data-address={desk.address.clone()}>{ desk.address.trim_end_matches('/').to_owned() }</p>
                <small>{ "Join code" }</small>
                <p class="code" data-code="">{ &desk.code }</p>
                <div class="row">
                    if options.len() > 1 {
                        <Menu label="This machine's address" {options} value={desk.address.clone()} choose={order.reform(|address| Order::Address { address })} />
                    }
                    { button("Change the code", order, || Order::NewCode) }
                </div>
            </div>
            { qr(&desk.qr) }
            if is_empty {
                { advice(desk) }
            }
        </section>
    }
}

fn qr(rows: &[String]) -> Html {
    let mut path = String::new();
    let side = rows.len() + 2 * QUIET;
    for (y, row) in rows.iter().enumerate() {
        row.match_indices('1').for_each(|(x, _)| _ = write!(path, "M{} {}h1v1h-1z", x + QUIET, y + QUIET));
    }
    html! { <svg class="qr" role="img" aria-label="QR code of the address and the join code" viewBox={format!("0 0 {side} {side}")}><path d={path} /></svg> }
}

fn advice(desk: &Desk) -> Html {
    let port = desk.address.trim_end_matches('/').rsplit(':').next().filter(|port| port.parse::<u16>().is_ok());
    html! {
        <div class="remedies" data-advice="">
            if let Some(visitor) = &desk.visitor {
                <p><b>{ format!("The network works: the device at {visitor} has reached this page.") }</b>{ " Nobody is in the room at the moment. If others cannot load it:" }</p>
            } else {
                <p><b>{ "Nobody has arrived yet." }</b>{ " Test before the class: scan the code with a phone on the room's wifi. If its page does not load:" }</p>
            }
            <ul>
                if desk.addresses.iter().all(|(_, name)| name == "this machine only") {
                    <li><b>{ "No network. " }</b>{ "Only this machine can reach this address. Join the room's wifi, and leave out --bind." }</li>
                }
                <li><b>{ "Firewall. " }</b>{ format!("Allow digit-derby, or TCP port {}, to take incoming connections on this machine. On Windows, also mark the network as private.", port.unwrap_or("80")) }</li>
                <li><b>{ "Wifi client isolation. " }</b>{ "Guest and campus networks often keep devices apart. Use a router of your own, or a phone's or this laptop's hotspot; it needs no internet." }</li>
                <li><b>{ "Another network. " }</b>{ "Switch off VPNs, and mobile data on the phone. If this machine has several addresses, try another." }</li>
            </ul>
        </div>
    }
}
