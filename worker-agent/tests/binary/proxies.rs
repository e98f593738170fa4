//! A reverse proxy in front of the agent, and a forward proxy in front of the command line. Both are on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

use crate::agent::Agent;
use crate::{assert_says, derby, expect_exit};

fn get(agent: &Agent, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let request = ureq::get(format!("http://{}{path}", agent.link.authority()));
    let request = request.config().proxy(None).http_status_as_error(false).build();
    let mut response =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value)).call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

#[test]
fn the_path_of_the_public_url_may_be_passed_on_or_removed_and_is_guarded_either_way() {
    let mut agent = Agent::start(&[]);
    assert_says(get(&agent, "/node/n1/8728/", &[]).1, "--public-url");
    let local = agent.link.clone();
    agent.options = ["--public-url", "https://portal.example/node/n1/8728"].map(String::from).into();
    agent.restart();
    agent.link = local;
    for prefix in ["", "/node/n1/8728"] {
        let status = |file: &str, host, origin| {
            get(&agent, &format!("{prefix}/{file}"), &[("host", host), ("origin", origin)]).0
        };
        for file in ["health", "catalogue.json?again"] {
            assert_eq!(status(file, "portal.example", "https://portal.example"), 200);
            assert_eq!(status(file, "127.0.0.1:8728", "https://portal.example"), 200);
            assert_eq!(status(file, "other.example", "https://portal.example"), 403);
            assert_eq!(status(file, "portal.example", "https://other.example"), 403);
        }
        let link = agent.link.reveal().replace("/#", &format!("{prefix}/#"));
        expect_exit(derby().args(["runs", "--agent", &link]), 0);
    }
    assert_eq!(get(&agent, "/node/n1/8728health", &[]).0, 404);
}

#[test]
fn a_proxy_that_rewrites_the_host_is_refused_and_the_log_names_the_cure_once() {
    let agent = Agent::start(&[]);
    for _ in 0..3 {
        assert_eq!(get(&agent, "/catalogue.json", &[("origin", "https://hub.example")]).0, 403);
    }
    assert_eq!(agent.log().matches("--public-url").count(), 1);
    assert_says(agent.log(), "https://hub.example");
}

/// Answers CONNECT with this status, and with 200 leads to the agent whatever was asked for. Returns its address, and
/// each request's head.
fn forward_proxy(agent: &Agent, status: u16) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = agent.link.authority().to_owned();
    let address = listener.local_addr().unwrap().to_string();
    let (heard, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for mut near in listener.incoming().flatten() {
            let lines = BufReader::new(&near).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = heard.send(lines.collect::<Vec<_>>().join("\n"));
            write!(near, "HTTP/1.1 {status} Answer\r\n\r\n").unwrap();
            if status == 200 {
                let far = TcpStream::connect(&target).unwrap();
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    std::thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
            }
        }
    });
    (address, heads)
}

fn list_runs(link: &str, variables: &[(&str, &str)], code: i32) -> String {
    let mut command = derby();
    for name in ["https_proxy", "http_proxy", "all_proxy", "no_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    expect_exit(command.envs(variables.iter().copied()).args(["runs", "--agent", link]), code)
}

#[test]
fn the_command_line_reaches_an_agent_through_the_proxy_unless_no_proxy_names_it() {
    for tls in [&[][..], &["--tls"]] {
        let agent = Agent::start(&[&["--allow-origin", "http://agent.invalid"], tls].concat());
        let link = agent.link.reveal().replace("127.0.0.1", "agent.invalid");
        let (address, heads) = forward_proxy(&agent, 200);
        let proxy = format!("http://ada:se%40cret@{address}");
        for variable in ["https_proxy", "HTTPS_PROXY"] {
            list_runs(&link, &[(variable, &proxy), ("no_proxy", "other.invalid")], 0);
            let head = heads.try_recv().unwrap();
            assert!(head.starts_with("CONNECT agent.invalid:") && head.contains("Basic YWRhOnNlQGNyZXQ="), "{head}");
        }
        assert_says(
            list_runs(&link, &[("https_proxy", &proxy), ("no_proxy", "a.example, .invalid")], 1),
            "agent.invalid",
        );
        assert!(heads.try_recv().is_err());
    }
}

#[test]
fn a_proxy_that_refuses_is_named_without_its_password() {
    let agent = Agent::start(&[]);
    let link = agent.link.reveal().replace("127.0.0.1", "agent.invalid");
    let (address, _) = forward_proxy(&agent, 407);
    let message = list_runs(&link, &[("https_proxy", &format!("ada:secret@{address}"))], 1);
    assert_says(&message, &format!("Through the proxy http://{address}/: tunnel error: proxy authorization required"));
    assert!(!message.contains("secret"), "{message}");
}

#[test]
fn a_direct_route_that_works_is_taken_and_loopback_never_goes_to_the_proxy() {
    let mut agent = Agent::start(&["--allow-origin", "http://127.1"]);
    let link = agent.link.reveal();
    let (address, heads) = forward_proxy(&agent, 403);
    // The system resolves this short form, which is otherwise a name like any other.
    list_runs(&link.replace("127.0.0.1", "127.1"), &[("https_proxy", &address)], 0);
    heads.try_iter().for_each(drop);
    agent.process.kill();
    for host in ["127.0.0.1", "localhost", "[::1]"] {
        assert_says(list_runs(&link.replace("127.0.0.1", host), &[("https_proxy", &address)], 1), "cannot reach");
    }
    assert!(heads.try_recv().is_err());
}
