//! The WebSocket to the agent that served the page. It is dialled again whenever it closes or goes silent.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use derby_protocol::wire::{self, Reason, Reply, Request};
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Url, WebSocket};
use yew::Callback;

use super::{address, window};
use crate::model::state::Action;

/// Four missed heartbeats.
const SILENCE_MS: u32 = 4000 * wire::HEARTBEAT_SECONDS as u32;

const FIRST_RETRY_MS: u32 = 500;
const SLOWEST_RETRY_MS: u32 = 4000;

pub(super) struct AgentLink {
    dispatch: Callback<Action>,
    token: RefCell<String>,
    connection: RefCell<Option<Connection>>,
    /// While connected, it ends a silence. Otherwise it dials again.
    timer: RefCell<Option<Timeout>>,
    retry_ms: Cell<u32>,
}

struct Connection {
    socket: WebSocket,
    _listeners: [EventListener; 3],
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.socket.close();
    }
}

impl AgentLink {
    pub(super) fn new(dispatch: Callback<Action>) -> Rc<Self> {
        Rc::new(Self {
            dispatch,
            token: RefCell::default(),
            connection: RefCell::default(),
            timer: RefCell::default(),
            retry_ms: Cell::new(FIRST_RETRY_MS),
        })
    }

    pub(super) fn connect(self: &Rc<Self>, token: String) {
        self.token.replace(token);
        self.dispatch.emit(Action::AgentDialled);
        self.dial();
    }

    /// A request to a dead link is lost. The reducer hears of the loss, and catches up after the next welcome.
    pub(super) fn send(&self, request: &Request) {
        if let (Some(connection), Ok(json)) = (&*self.connection.borrow(), serde_json::to_string(request)) {
            let _ = connection.socket.send_with_str(&json);
        }
    }

    fn dial(self: &Rc<Self>) {
        let Ok(socket) = open_socket() else { return self.hang_up() };
        let on = |name, handle: fn(&Rc<Self>, &web_sys::Event)| {
            let link = Rc::clone(self);
            EventListener::new(&socket, name, move |event| handle(&link, event))
        };
        let _listeners = [
            on("open", |link, _| link.send(&Request::hello(&*link.token.borrow(), address::client()))),
            on("message", |link, event| link.hear(event.unchecked_ref())),
            on("close", |link, _| link.hang_up()),
        ];
        self.connection.replace(Some(Connection { socket, _listeners }));
        self.after(SILENCE_MS, Self::hang_up);
    }

    fn hear(self: &Rc<Self>, message: &MessageEvent) {
        self.after(SILENCE_MS, Self::hang_up);
        match message.data().as_string().and_then(|json| serde_json::from_str(&json).ok()) {
            None | Some(Reply::Heartbeat) => {}
            Some(reply) => {
                let refused = matches!(&reply, Reply::Refused(refusal) if matches!(refusal.reason, Reason::Token | Reason::Version));
                self.retry_ms.set(if refused { SLOWEST_RETRY_MS } else { FIRST_RETRY_MS });
                self.dispatch.emit(Action::AgentReplied(reply));
            }
        }
    }

    fn hang_up(self: &Rc<Self>) {
        self.connection.take();
        self.after(self.retry_ms.replace((2 * self.retry_ms.get()).min(SLOWEST_RETRY_MS)), Self::dial);
        self.dispatch.emit(Action::AgentLost);
    }

    fn after(self: &Rc<Self>, milliseconds: u32, then: fn(&Rc<Self>)) {
        let link = Rc::clone(self);
        self.timer.replace(Some(Timeout::new(milliseconds, move || then(&link))));
    }
}

/// Relative to the page, so that it works under any path.
fn open_socket() -> Result<WebSocket, JsValue> {
    let address = Url::new_with_base("ws", &window().location().href()?)?;
    address.set_protocol(if address.protocol() == "https:" { "wss:" } else { "ws:" });
    WebSocket::new(&address.href())
}
