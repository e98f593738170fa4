//! The WebSocket to one agent. It is dialled again whenever it closes or goes silent.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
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

use super::{Platform, storage};
use crate::model::action::{Action, AgentAction};

/// Four missed heartbeats.
const SILENCE_MS: u32 = 4000 * wire::HEARTBEAT_SECONDS as u32;

const FIRST_RETRY_MS: u32 = 500;
const SLOWEST_RETRY_MS: u32 = 8000;

pub(super) struct Line {
    link: AgentLink,
    hello: Hello,
    platform: Platform,
    dispatch: Callback<Action>,
    connection: RefCell<Option<Connection>>,
    /// While connected, it ends a silence. Otherwise it dials again.
    timer: RefCell<Option<Timeout>>,
    retry_ms: Cell<u32>,
    /// The agent has said something since the latest dial.
    heard: Cell<bool>,
    /// Those who wait for the answer to a `fetch` or an `upload`, in the order of their requests.
    waiting: RefCell<VecDeque<oneshot::Sender<Reply>>>,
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

impl Line {
    pub(super) fn open(
        link: AgentLink,
        nickname: Option<String>,
        platform: Platform,
        dispatch: Callback<Action>,
    ) -> Rc<Self> {
        let (connection, timer, retry_ms, heard) =
            (RefCell::default(), RefCell::default(), Cell::new(FIRST_RETRY_MS), Cell::new(false));
        let mut hello = Hello::new(&link.token, storage::client());
        hello.nickname = nickname;
        let line = Rc::new(Self {
            link,
            hello,
            platform,
            dispatch,
            connection,
            timer,
            retry_ms,
            heard,
            waiting: RefCell::default(),
        });
        line.dial();
        line
    }

    pub(super) fn close(&self) {
        self.connection.take();
        self.timer.take();
        self.waiting.take();
    }

    /// A request to a dead line is lost. The reducer hears of the loss, and catches up after the next welcome.
    pub(super) fn send(&self, request: &Request) {
        if let (Some(connection), Ok(json)) = (&*self.connection.borrow(), serde_json::to_string(request)) {
            let _ = connection.socket.send_with_str(&json);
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
        let Ok(socket) = WebSocket::new(&self.link.socket_url()) else { return self.hang_up() };
        let on = |name, handle: fn(&Rc<Self>, &web_sys::Event)| {
            let line = Rc::clone(self);
            EventListener::new(&socket, name, move |event| handle(&line, event))
        };
        let _listeners = [
            on("open", |line, _| line.send(&Request::Hello(line.hello.clone()))),
            on("message", |line, event| line.hear(event.unchecked_ref())),
            on("close", |line, _| line.hang_up()),
        ];
        self.connection.replace(Some(Connection { socket, _listeners }));
        // A slow network gets longer for each new try.
        self.after(SILENCE_MS.max(2 * self.retry_ms.get()), Self::hang_up);
    }

    fn hear(self: &Rc<Self>, message: &MessageEvent) {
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
            Some(reply) => self.tell(AgentAction::Replied { agent: self.link.address.clone(), reply: Box::new(reply) }),
        }
    }

    fn hang_up(self: &Rc<Self>) {
        self.connection.take();
        self.waiting.take();
        self.after(self.retry_ms.replace((2 * self.retry_ms.get()).min(SLOWEST_RETRY_MS)), Self::dial);
        self.tell(AgentAction::Lost { agent: self.link.address.clone() });
        if !self.heard.get() {
            spawn_local(Rc::clone(self).diagnose());
        }
    }

    async fn diagnose(self: Rc<Self>) {
        let cause = self.platform.diagnose(&self.link.address).await.as_string();
        if let Some(cause) =
            serde_json::from_value(cause.into()).ok().filter(|_| !self.heard.get() && self.timer.borrow().is_some())
        {
            self.tell(AgentAction::Diagnosed { agent: self.link.address.clone(), cause });
        }
    }

    fn tell(&self, action: AgentAction) {
        self.dispatch.emit(Action::Agent(action));
    }

    fn after(self: &Rc<Self>, milliseconds: u32, then: fn(&Rc<Self>)) {
        let line = Rc::clone(self);
        self.timer.replace(Some(Timeout::new(milliseconds, move || then(&line))));
    }
}
