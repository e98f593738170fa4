//! Which certificate to trust: the one whose fingerprint is in the link, or else what the system's authorities vouch
//! for.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use derby_protocol::AgentLink;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::host::blob;
use crate::host::error::BadInput;

pub(super) async fn secure(link: &AgentLink, stream: TcpStream) -> Result<TlsStream<TcpStream>> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions()?;
    let config = match link.fingerprint.clone() {
        Some(fingerprint) => {
            let algorithms = provider.signature_verification_algorithms;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Pinned { fingerprint, algorithms }))
        }
        None => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            builder.with_root_certificates(roots)
        }
    };
    let address = &link.address;
    let name = ServerName::try_from(link.host().to_owned())
        .map_err(|_| BadInput(format!("{address} has no valid host name")))?;
    TlsConnector::from(Arc::new(config.with_no_client_auth())).connect(name, stream).await.map_err(|error| {
        let problem = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(Error::InvalidCertificate(_)) if link.fingerprint.is_some() => {
                "has a certificate that does not match the link's fingerprint. If the agent got a new one, use its new link".into()
            }
            Some(Error::InvalidCertificate(cause)) => {
                format!("has a certificate that is not trusted ({cause}). Use the link with its fingerprint, or set SSL_CERT_FILE")
            }
            Some(Error::InvalidMessage(_)) => "does not speak TLS. Use http:// in the link, or start the agent with --tls".into(),
            _ => return anyhow!("TLS with {address} failed: {error}"),
        };
        BadInput(format!("{address} {problem}")).into()
    })
}

/// A verifier that trusts the one certificate with this fingerprint. Names and dates don't matter here, so the same
/// link works through a tunnel. The server must still prove that it has the key.
#[derive(Debug)]
struct Pinned {
    fingerprint: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match blob::digest(certificate) == self.fingerprint {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
