//! The forms of address that a link may have, and those that it may not.

use derby_protocol::{AgentLink, LinkError};

#[test]
fn an_address_is_taken_apart() {
    for (url, address, authority, host) in [
        ("http://lab", "http://lab/", "lab", "lab"),
        ("HTTP://Lab:8728//", "http://Lab:8728/", "Lab:8728", "Lab"),
        ("https://[::1]:8443/a%20b/index.html", "https://[::1]:8443/a%20b/", "[::1]:8443", "::1"),
        ("http://[fe80::1%eth0]", "http://[fe80::1%eth0]/", "[fe80::1%eth0]", "fe80::1%eth0"),
        ("http://node_7/user/a@b/?from=\"a mail\"", "http://node_7/user/a@b/", "node_7", "node_7"),
        ("http://lab?x", "http://lab/", "lab", "lab"),
    ] {
        let link: AgentLink = format!("{url}#token=abc").parse().expect(url);
        assert_eq!((&*link.address, link.authority(), link.host()), (address, authority, host));
    }
}

#[test]
fn an_address_that_hides_its_host_or_has_none_is_refused() {
    for url in [
        "",
        "/derby/",
        "lab",
        "ws://lab/",
        "http://:8728/",
        "http://[]/",
        "http://lab@elsewhere/",
        "http://lab\\elsewhere/",
        "http://lab/a b/",
        "http://läb/",
        "http://lab/é/",
    ] {
        assert_eq!(format!("{url}#token=abc").parse::<AgentLink>(), Err(LinkError::Address), "{url}");
    }
}
