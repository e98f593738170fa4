use std::fmt;
use std::str::FromStr;

/// Where an agent is, and what admits a client: `https://host:port/path/#token=…&fingerprint=…`.
///
/// It holds a secret, so it has no `Display`, and its `Debug` shows only the address.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentLink {
    /// `http` or `https`, up to a final `/`.
    pub address: String,
    pub token: String,
    /// SHA-256 in hex of the one certificate to trust.
    pub fingerprint: Option<String>,
}

/// Why text is not an agent's link. It never quotes the text, which may hold a token.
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
    /// `address` needs no final `/`.
    pub fn new(address: &str, token: impl Into<String>, fingerprint: Option<String>) -> Self {
        Self { address: format!("{}/", address.trim_end_matches('/')), token: token.into(), fingerprint }
    }

    /// The whole link, token included.
    pub fn reveal(&self) -> String {
        let fingerprint = self.fingerprint.as_ref().map(|fingerprint| format!("&fingerprint={fingerprint}"));
        format!("{}#token={}{}", self.address, self.token, fingerprint.unwrap_or_default())
    }

    pub fn is_secure(&self) -> bool {
        self.address.starts_with("https:")
    }

    /// The host, with the port if there is one.
    pub fn authority(&self) -> &str {
        self.address.split('/').nth(2).unwrap_or_default()
    }

    /// A name or an IP address, without brackets.
    pub fn host(&self) -> &str {
        match self.authority().strip_prefix('[') {
            Some(bracketed) => bracketed.split(']').next(),
            None => self.authority().split(':').next(),
        }
        .unwrap_or_default()
    }

    pub fn socket_url(&self) -> String {
        format!("{}ws", self.address.replacen("http", "ws", 1))
    }
}

impl FromStr for AgentLink {
    type Err = LinkError;

    /// Ignores the quotes, brackets and white space that a link picks up on its way through files and mail.
    fn from_str(text: &str) -> Result<Self, LinkError> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>`".contains(c));
        let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (scheme, rest) = address.split_once("://").ok_or(LinkError::Address)?;
        let scheme = scheme.to_ascii_lowercase();
        let rest = rest.split('?').next().unwrap_or_default().trim_end_matches("index.html");
        let field = |name: &str| fragment.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        let fingerprint = field("fingerprint").map(|text| text.replace(':', "").to_ascii_lowercase());
        let link = Self::new(&format!("{scheme}://{rest}"), field("token").unwrap_or_default(), fingerprint);
        let is_hex = |text: &String| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_plain = rest.bytes().all(|byte| byte.is_ascii_graphic()) && !link.authority().contains(['@', '\\']);
        match () {
            () if !["http", "https"].contains(&&*scheme) || link.host().is_empty() || !is_plain => {
                Err(LinkError::Address)
            }
            () if link.token.is_empty() || !link.token.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                Err(LinkError::Token)
            }
            () if !link.fingerprint.as_ref().is_none_or(is_hex) => Err(LinkError::Fingerprint),
            () => Ok(link),
        }
    }
}

impl fmt::Debug for AgentLink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.address)
    }
}
