//! Downloads one file, and goes on from what an earlier try has left.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use derby_protocol::wire::{BlobPart, Transfer};
use hyper::{StatusCode, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::host::files;

/// The time limit for connecting, and for each next byte.
const PATIENCE: Duration = Duration::from_secs(20);

/// No published file is nearly this large, so a server that sends more is sending something else.
const MOST_BYTES: u64 = 500_000_000;

/// The network or the server has failed, and not this machine's disk.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unreachable(String);

/// Adds the rest of what `url` has to a file, which is at `path`.
pub(super) fn complete(url: &Uri, mut file: &File, path: &Path, on_progress: &dyn Fn(Transfer)) -> Result<()> {
    let unwritable = |error| files::cannot_write(path, error);
    let proxy = Matcher::from_env().intercept(url).and_then(|_| Proxy::try_from_env());
    let route = proxy.as_ref().map(|proxy| format!(", through the proxy {}:{}", proxy.host(), proxy.port()));
    let unreachable =
        |cause: String| Unreachable(format!("cannot fetch {url}{}: {cause}", route.as_deref().unwrap_or("")));
    let agent = agent(proxy);
    let get = |from: u64| {
        let request = if from > 0 { agent.get(url).header("range", format!("bytes={from}-")) } else { agent.get(url) };
        request.call().map_err(|error| unreachable(cause(&error)))
    };
    let mut done = file.seek(SeekFrom::End(0)).map_err(unwritable)?;
    let mut response = get(done)?;
    if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        response = get(0)?;
    }
    match response.status() {
        StatusCode::PARTIAL_CONTENT => {}
        StatusCode::OK => done = file.set_len(0).and_then(|()| file.seek(SeekFrom::Start(0))).map_err(unwritable)?,
        status => return Err(unreachable(format!("the server answered {status}")).into()),
    }
    let total = done.saturating_add(response.body().content_length().unwrap_or_default());
    let parts = |bytes: u64| bytes.div_ceil(BlobPart::BYTES as u64) as usize;
    let mut body = response.body_mut().as_reader();
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = body.read(&mut buffer).map_err(|error| unreachable(format!("it broke off ({error})")))? {
        done += read as u64;
        if done.max(total) > MOST_BYTES {
            file.set_len(0).map_err(unwritable)?;
            return Err(unreachable(format!("it has over {} MB, so it is another file", MOST_BYTES / 1_000_000)).into());
        }
        file.write_all(&buffer[..read]).map_err(unwritable)?;
        on_progress(Transfer::new(parts(done), parts(total)));
    }
    Ok(())
}

/// Makes a client that follows redirects, and trusts the authorities that the system does.
fn agent(proxy: Option<Proxy>) -> Agent {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .root_certs(RootCerts::new_with_certs(&roots));
    Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .user_agent(concat!("digit-derby/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_resolve(Some(PATIENCE))
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE))
        .build()
        .new_agent()
}

fn cause(error: &ureq::Error) -> String {
    let cause = error.to_string();
    let cause = cause.strip_prefix("io: ").unwrap_or(&cause);
    match cause.contains("certificate") {
        true => format!("{cause} (SSL_CERT_FILE can name an authority to trust)"),
        false => cause.into(),
    }
}
