//! Real children, written as shell scripts.

#![cfg(unix)]

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use derby_process::{AskError, Child, Command, Frame, Message, Termination};
use serde_json::json;

/// No test waits this long unless it fails.
const LIMIT: Duration = Duration::from_secs(120);

fn shell(script: &str) -> Command {
    Command::new("sh", &["-c", script])
}

fn spawn(command: Command) -> (Child, Receiver<Message>) {
    let (sender, messages) = mpsc::channel();
    (command.spawn(move |message| drop(sender.send(message))).unwrap(), messages)
}

fn next_frame(messages: &Receiver<Message>) -> Frame {
    match messages.recv_timeout(LIMIT).unwrap() {
        Message::Frame(frame) => frame,
        Message::Terminated(termination) => panic!("{termination:?}"),
    }
}

fn termination(messages: &Receiver<Message>) -> Termination {
    match messages.recv_timeout(LIMIT).unwrap() {
        Message::Frame(frame) => panic!("{frame:?}"),
        Message::Terminated(termination) => termination,
    }
}

#[test]
fn frames_larger_than_a_pipe_come_back_in_order_after_the_preamble() {
    let frame = |index: u8| Frame::with_payload(json!({"op": "echo"}), vec![index; 1 << 20]);
    let (child, messages) = spawn(shell("exec cat").with_preamble(b"the preamble\n".to_vec()));
    (0..3).for_each(|index| child.send(frame(index)));
    for index in 0..3 {
        assert!(next_frame(&messages) == frame(index), "frame {index}");
    }
    child.kill();
    assert_eq!(termination(&messages).log().tail(), "the preamble");
}

#[test]
fn a_death_comes_with_its_status_and_both_ends_of_a_long_log() {
    let script = "echo first >&2; head -c 200000 /dev/zero | tr '\\0' . >&2; echo last >&2; exit 3";
    let Err(AskError::Terminated(termination)) = shell(script).ask(json!({}).into(), LIMIT) else {
        panic!("the child sends no frame");
    };
    assert_eq!((termination.code(), &*termination.to_string()), (Some(3), "exit status: 3"));
    assert_eq!(termination.log().head(), format!("first\n{}", ".".repeat(594)));
    assert_eq!(termination.log().tail(), format!("{}last", ".".repeat(995)));
}

#[test]
fn a_question_gets_an_answer_or_the_reason_for_none() {
    let question = || Frame::encode("sum", &[1, 2]).unwrap();
    assert_eq!(shell("exec cat").ask(question(), LIMIT).unwrap().decode::<[u8; 2]>().unwrap(), [1, 2]);
    let silent = shell("exec sleep 1000").ask(question(), Duration::from_millis(10));
    assert!(matches!(silent, Err(AskError::TimedOut(_))), "{silent:?}");
    let missing = Command::new("/nonexistent/program", &[]).ask(question(), LIMIT);
    assert!(matches!(missing, Err(AskError::NotStarted(_))), "{missing:?}");
}

#[test]
fn dropping_the_handle_kills_what_a_child_in_its_own_group_has_started() {
    let (child, messages) = spawn(shell("sleep 1000 & echo '@derby {}'; wait").in_own_group());
    next_frame(&messages);
    drop(child);
    // The termination comes only once `sleep`, which shares the child's output, is gone too.
    assert_eq!(termination(&messages).to_string(), "signal: 9 (SIGKILL)");
}

#[test]
fn only_a_child_in_its_own_group_leads_one() {
    let script = r#"kill -s 0 -- -$$ && leads=true || leads=false; echo "@derby {\"leads\": $leads}"; exec cat >&2"#;
    let leads = |command: Command| command.ask(json!({}).into(), LIMIT).unwrap().header()["leads"].as_bool();
    assert_eq!([leads(shell(script)), leads(shell(script).in_own_group())], [Some(false), Some(true)]);
}
