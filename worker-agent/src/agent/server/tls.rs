//! The agent's certificate: the user's own, or a self-signed one that is kept between starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::agent::settings::{AgentSettings, Certificate};
use crate::host::error::BadInput;
use crate::host::files::{self, Readers};
use crate::host::{blob, machine};

/// A certificate that is ready to serve with.
pub(crate) struct Tls {
    pub acceptor: TlsAcceptor,
    pub fingerprint: String,
    /// Whether it is a chain. A chain's fingerprint stays out of the link: its authority vouches for it, and a pin
    /// would break at each renewal.
    pub is_chain: bool,
}

impl Tls {
    /// Loads the certificate that the settings ask for, if they ask for one.
    pub(crate) fn load(settings: &AgentSettings) -> Result<Option<Self>> {
        match &settings.certificate {
            Some(Certificate::Files { chain, key }) => Ok(Some(Self::from_pem(chain, key)?)),
            Some(Certificate::SelfSigned) => {
                let path = self_signed(settings)?;
                Self::from_pem(&path, &path)
                    .map(Some)
                    .with_context(|| format!("{path:?} is damaged; delete it, and a new one is made"))
            }
            None => Ok(None),
        }
    }

    fn from_pem(cert: &Path, key: &Path) -> Result<Self, BadInput> {
        let read = |path: &Path| {
            let text = std::fs::read(path).map_err(|error| BadInput(format!("cannot read {path:?}: {error}")))?;
            Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
        };
        let chain = CertificateDer::pem_slice_iter(&read(cert)?)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| {
            BadInput(format!("{cert:?} has no certificate; give --cert a PEM file with BEGIN CERTIFICATE"))
        })?;
        let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
            .map_err(|_| BadInput(format!("{key:?} has no private key; give --key a PEM file without a passphrase")))?;
        let fingerprint = blob::digest(&chain[0]);
        let is_chain = chain.len() > 1;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider has every default version")
            .with_no_client_auth()
            .with_single_cert(chain, secret);
        let config = config.map_err(|error| {
            BadInput(format!("{key:?} does not fit {cert:?} ({error}); give a certificate and its own key"))
        })?;
        Ok(Self { acceptor: Arc::new(config).into(), fingerprint, is_chain })
    }
}

/// Returns the file of the self-signed certificate, and makes it if need be. The key and the certificate share a file,
/// so that they cannot part.
fn self_signed(settings: &AgentSettings) -> Result<PathBuf> {
    let path = settings.state.path().join("certificate.pem");
    if !path.exists() {
        let public = settings.public_url.as_ref().map(|url| url.host().to_owned());
        let bound =
            (!settings.bind.is_unspecified() && !settings.bind.is_loopback()).then(|| settings.bind.to_string());
        let names = ["localhost", "127.0.0.1", "::1"]
            .map(String::from)
            .into_iter()
            .chain(machine::host_name())
            .chain(public)
            .chain(bound);
        let mut params = CertificateParams::new(names.filter(|name| name.is_ascii()).collect::<Vec<_>>())?;
        let key = KeyPair::generate()?;
        params.distinguished_name.push(DnType::CommonName, format!("Digit Derby on {}", settings.name));
        let pem = key.serialize_pem() + &params.self_signed(&key)?.pem();
        files::create_if_missing(&path, Readers::Owner, pem.as_bytes())
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(path)
}
