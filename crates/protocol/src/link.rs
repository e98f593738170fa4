//! The link that an agent prints, and with which a client reaches it.

use std::fmt;
use std::str::FromStr;

use http::uri::{Authority, Scheme, Uri};

/// Says where an agent is, and what admits a client: `https://host:port/path/#token=…&fingerprint=…`.
///
/// It holds a secret, so it has no `Display`, and its `Debug` shows only the address.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentLink {
    /// This is an `http` or `https` URL, up to a final `/`.
    pub address: String,
    pub token: String,
    /// This is the SHA-256, in hex, of the one certificate to trust.
    pub fingerprint: Option<String>,
}

/// Says why text is not an agent's link. It never quotes the text, which may hold a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    #[error("a link starts with http:// or https:// and a host; copy the whole line that `digit-derby serve` printed")]
    Address,
    #[error("the link has no #token=…; copy the whole line that `digit-derby serve` printed")]
    Token,
    #[error("the link's fingerprint is not 64 hex digits; copy the whole line that `digit-derby serve` printed")]
    Fingerprint,
}

impl AgentLink {
    /// Makes a link from its parts, which it does not check. `address` needs no final `/`.
    pub fn new(address: &str, token: impl Into<String>, fingerprint: Option<String>) -> Self {
        Self { address: format!("{}/", address.trim_end_matches('/')), token: token.into(), fingerprint }
    }

    /// Returns the whole link, token included.
    pub fn reveal(&self) -> String {
        let fingerprint = self.fingerprint.as_ref().map(|fingerprint| format!("&fingerprint={fingerprint}"));
        format!("{}#token={}{}", self.address, self.token, fingerprint.unwrap_or_default())
    }

    /// Tells whether the agent is reached over TLS.
    pub fn is_secure(&self) -> bool {
        self.address.starts_with("https:")
    }

    /// Returns the host, with the port if there is one. It is empty if the address is no URL.
    pub fn authority(&self) -> &str {
        self.part(|uri| uri.authority().map(Authority::as_str))
    }

    /// Returns the host's name or IP address, without brackets. It is empty if the address is no URL.
    pub fn host(&self) -> &str {
        self.part(Uri::host).trim_matches(['[', ']'])
    }

    /// Returns the URL of the agent's WebSocket.
    pub fn socket_url(&self) -> String {
        format!("{}ws", self.address.replacen("http", "ws", 1))
    }

    /// Returns the part of the address that `select` picks. A `Uri` has a copy, so the part is looked up in the original.
    fn part(&self, select: impl Fn(&Uri) -> Option<&str>) -> &str {
        let uri = self.address.parse().unwrap_or_default();
        select(&uri).and_then(|part| self.address.matches(part).next()).unwrap_or_default()
    }
}

impl FromStr for AgentLink {
    type Err = LinkError;

    /// Reads a link, and ignores the quotes, brackets and white space that it picks up on its way through files and mail.
    fn from_str(text: &str) -> Result<Self, LinkError> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>`".contains(c));
        // A `Uri` drops the fragment, since no server ever sees one.
        let (url, fragment) = text.split_once('#').unwrap_or((text, ""));
        let address = agent_address(url).ok_or(LinkError::Address)?;
        let field = |name: &str| fragment.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));

        let is_token = |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let token = field("token").filter(is_token).ok_or(LinkError::Token)?;

        let is_digest = |text: &String| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let fingerprint = field("fingerprint").map(|text| text.replace(':', "").to_ascii_lowercase());
        if !fingerprint.as_ref().is_none_or(is_digest) {
            return Err(LinkError::Fingerprint);
        }
        Ok(Self::new(&address, token, fingerprint))
    }
}

/// Returns the folder of the page at `url`, if that is an `http` or `https` URL in ASCII with a host and no user name.
fn agent_address(url: &str) -> Option<String> {
    // The query means nothing to an agent, so it need not be well formed.
    let uri: Uri = url.split('?').next().filter(|url| url.is_ascii())?.parse().ok()?;
    let scheme = uri.scheme().filter(|scheme| [Scheme::HTTP, Scheme::HTTPS].contains(scheme))?;
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
    let has_host = !authority.host().trim_matches(['[', ']']).is_empty();
    has_host.then(|| format!("{scheme}://{authority}{}", uri.path().trim_end_matches("index.html")))
}

impl fmt::Debug for AgentLink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.address)
    }
}
