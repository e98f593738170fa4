use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::tempdir;

use crate::agent::Agent;
use crate::{assert_says, derby, expect_exit};

fn list_runs(link: &str, code: i32) -> String {
    expect_exit(derby().args(["runs", "--agent", link]), code)
}

#[test]
fn a_self_signed_certificate_is_kept_and_pinned() {
    let mut agent = Agent::start(&["--tls"]);
    let link = agent.link.reveal();
    agent.restart();
    assert_eq!(agent.link.reveal(), link);
    list_runs(&link, 0);
    list_runs(&link.replace("127.0.0.1", "localhost"), 0);
    assert_says(list_runs(link.split('&').next().unwrap(), 2), "certificate that is not trusted");
    assert_says(list_runs(&link.replace("https:", "http:"), 2), "Use https://");

    fs::remove_file(agent.state("certificate.pem")).unwrap();
    agent.restart();
    assert_says(list_runs(&link, 2), "does not match the link's fingerprint");
    agent.process.kill();
    assert_says(list_runs(&link, 1), "cannot reach");
}

#[test]
fn a_users_own_chain_is_checked_against_the_authorities() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let folder = tempdir().unwrap();
    let chain = format!("\u{feff}{}{}", leaf.pem(), authority.pem()).replace('\n', "\r\n");
    let other_key = KeyPair::generate().unwrap().serialize_pem();
    for (name, pem) in [("chain", chain), ("key", key.serialize_pem()), ("other", other_key), ("root", authority.pem())]
    {
        fs::write(folder.path().join(name), pem).unwrap();
    }
    for (cert, key, words) in [
        ("key", "key", "has no certificate"),
        ("chain", "chain", "has no private key"),
        ("chain", "other", "does not fit"),
    ] {
        let options = ["serve", "--port", "0", "--state-dir", "state", "--cert", cert, "--key", key];
        assert_says(expect_exit(derby().current_dir(&folder).args(options), 2), words);
    }

    let agent = Agent::start_in(folder, derby(), &["--cert", "chain", "--key", "key"]);
    assert!(agent.link.is_secure() && agent.link.fingerprint.is_none());
    assert_says(list_runs(&agent.link.reveal(), 2), "not trusted");
    expect_exit(
        derby().env("SSL_CERT_FILE", agent.folder.path().join("root")).args(["runs", "--agent", &agent.link.reveal()]),
        0,
    );
    expect_exit(&mut agent.command(&["runs"]), 0);
}

#[test]
fn https_to_a_plain_agent_is_explained() {
    let agent = Agent::start(&[]);
    assert_says(list_runs(&agent.link.reveal().replace("http:", "https:"), 2), "does not speak TLS");
}
