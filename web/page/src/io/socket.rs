//! The WebSockets to the agents.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use derby_protocol::AgentLink;
use derby_protocol::wire::{self, Hello, Refusal, Reply, Request};
use futures_channel::oneshot;
use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{MessageEvent, WebSocket};
use yew::Callback;

use super::platform::Platform;
use super::storage;
use crate::agents::AgentAction;
use crate::app::Action;

/// The silence after which an agent counts as lost, which is four missed heartbeats.
const SILENCE_MS: u32 = 4000 * wire::HEARTBEAT_SECONDS as u32;

const FIRST_RETRY_MS: u32 = 500;
const SLOWEST_RETRY_MS: u32 = 8000;

/// The sockets to all agents, by address.
#[derive(Default)]
pub(super) struct Sockets(RefCell<BTreeMap<String, Rc<Socket>>>);

impl Sockets {
    pub(super) fn get(&self, address: &str) -> Option<Rc<Socket>> {
        self.0.borrow().get(address).cloned()
    }

    pub(super) fn insert(&self, opened: Rc<Socket>) {
        self.0.borrow_mut().insert(opened.link.address.clone(), opened);
    }

    pub(super) fn close(&self, address: &str) {
        if let Some(socket) = self.0.borrow_mut().remove(address) {
            socket.close();
        }
    }
}

/// The WebSocket to one agent. It is dialled again whenever it closes or goes silent.
pub(super) struct Socket {
    link: AgentLink,
    hello: Hello,
    platform: Platform,
    dispatch: Callback<Action>,
    connection: RefCell<Option<Connection>>,
    /// The timer that hangs up after a silence, or while there is no connection dials again.
    timer: RefCell<Option<Timeout>>,
    retry_ms: Cell<u32>,
    /// Whether the agent has said something since the latest dial.
    heard: Cell<bool>,
    /// Those who wait for the answer to a `fetch` or an `upload`, in the order of their requests.
    waiting: RefCell<VecDeque<oneshot::Sender<Reply>>>,
}

struct Connection {
    websocket: WebSocket,
    _listeners: [EventListener; 3],
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.websocket.close();
    }
}

impl Socket {
    pub(super) fn open(
        link: AgentLink,
        nickname: Option<String>,
        platform: Platform,
        dispatch: Callback<Action>,
    ) -> Rc<Self> {
        let mut hello = Hello::new(&link.token, storage::client());
        hello.nickname = nickname;
        let socket = Rc::new(Self {
            link,
            hello,
            platform,
            dispatch,
            connection: RefCell::default(),
            timer: RefCell::default(),
            retry_ms: Cell::new(FIRST_RETRY_MS),
            heard: Cell::new(false),
            waiting: RefCell::default(),
        });
        socket.dial();
        socket
    }

    fn close(&self) {
        self.connection.take();
        self.timer.take();
        self.waiting.take();
    }

    /// Sends a request. One to a dead socket is lost, and the reducer catches up after the next welcome.
    pub(super) fn send(&self, request: &Request) {
        if let (Some(connection), Ok(json)) = (&*self.connection.borrow(), serde_json::to_string(request)) {
            let _ = connection.websocket.send_with_str(&json);
        }
    }

    /// Sends a `fetch` or an `upload` at once. The future gives its answer, or why there is none.
    pub(super) fn exchange(&self, request: &Request) -> impl Future<Output = Result<Reply, String>> + use<> {
        let (answer, answered) = oneshot::channel();
        if self.heard.get() && self.connection.borrow().is_some() {
            self.waiting.borrow_mut().push_back(answer);
            self.send(request);
        }
        async {
            match answered.await {
                Ok(Reply::Refused(refusal)) => Err(refusal.message.trim_end_matches('.').into()),
                answer => answer.map_err(|_| "the agent is out of reach".into()),
            }
        }
    }

    fn dial(self: &Rc<Self>) {
        self.heard.set(false);
        let Ok(websocket) = WebSocket::new(&self.link.socket_url()) else { return self.hang_up() };
        let on = |name, handle: fn(&Rc<Self>, &web_sys::Event)| {
            let socket = Rc::clone(self);
            EventListener::new(&websocket, name, move |event| handle(&socket, event))
        };
        let _listeners = [
            on("open", |socket, _| socket.send(&Request::Hello(socket.hello.clone()))),
            on("message", |socket, event| socket.receive(event.unchecked_ref())),
            on("close", |socket, _| socket.hang_up()),
        ];
        self.connection.replace(Some(Connection { websocket, _listeners }));
        // A slow network gets longer for each new try.
        self.after(SILENCE_MS.max(2 * self.retry_ms.get()), Self::hang_up);
    }

    fn receive(self: &Rc<Self>, message: &MessageEvent) {
        self.heard.set(true);
        self.after(SILENCE_MS, Self::hang_up);
        match message.data().as_string().and_then(|json| serde_json::from_str(&json).ok()) {
            None => {}
            Some(Reply::Heartbeat) => {
                self.retry_ms.set(FIRST_RETRY_MS);
                // By this a workshop knows who is here.
                self.send(&Request::Heartbeat);
            }
            Some(
                reply @ (Reply::Blob(_)
                | Reply::Received { .. }
                | Reply::Refused(Refusal { run: None, digest: Some(_), .. })),
            ) => {
                if let Some(waiting) = self.waiting.borrow_mut().pop_front() {
                    let _ = waiting.send(reply);
                }
            }
            Some(reply) => {
                self.dispatch.emit(Action::Replied { agent: self.link.address.clone(), reply: Box::new(reply) })
            }
        }
    }

    fn hang_up(self: &Rc<Self>) {
        self.connection.take();
        self.waiting.take();
        self.after(self.retry_ms.replace((2 * self.retry_ms.get()).min(SLOWEST_RETRY_MS)), Self::dial);
        self.dispatch.emit(Action::SocketClosed { agent: self.link.address.clone() });
        if !self.heard.get() {
            spawn_local(Rc::clone(self).diagnose());
        }
    }

    async fn diagnose(self: Rc<Self>) {
        let cause = self.platform.diagnose(&self.link.address).await.as_string();
        if let Some(cause) =
            serde_json::from_value(cause.into()).ok().filter(|_| !self.heard.get() && self.timer.borrow().is_some())
        {
            self.dispatch.emit(Action::Agent(AgentAction::Diagnosed { agent: self.link.address.clone(), cause }));
        }
    }

    fn after(self: &Rc<Self>, milliseconds: u32, then: fn(&Rc<Self>)) {
        let socket = Rc::clone(self);
        self.timer.replace(Some(Timeout::new(milliseconds, move || then(&socket))));
    }
}
