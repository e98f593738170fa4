//! The URL's fragment: `#spec=<base64url of the JSON>&lanes=browser/cpu,agent/cpu`. It is not a query string: `+` is a plus.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use derby_spec::Spec;
use percent_encoding::percent_decode_str;

/// More lanes than this in a link are ignored.
const MOST_LANES: usize = 256;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Link {
    pub spec: Option<Result<Spec, String>>,
    pub lanes: Option<Vec<String>>,
    pub token: Option<String>,
}

impl Link {
    pub(crate) fn parse(fragment: &str) -> Self {
        Self {
            spec: field(fragment, "spec").map(|text| spec(&text)),
            lanes: field(fragment, "lanes").map(|text| lanes(&text)),
            token: field(fragment, "token"),
        }
    }
}

pub(crate) fn write(spec: Option<&Spec>, lanes: Option<&[String]>) -> String {
    let spec = spec.map(|spec| format!("spec={}", URL_SAFE_NO_PAD.encode(spec.to_json())));
    let lanes = lanes.map(|lanes| format!("lanes={}", lanes.join(",")));
    spec.into_iter().chain(lanes).collect::<Vec<_>>().join("&")
}

/// Without the parts of an agent's link, which must not stay in the address bar.
pub(crate) fn without_token(fragment: &str) -> String {
    fields(fragment)
        .filter(|field| !field.starts_with("token=") && !field.starts_with("fingerprint="))
        .collect::<Vec<_>>()
        .join("&")
}

fn fields(fragment: &str) -> impl Iterator<Item = &str> {
    fragment.trim_start_matches('#').split('&').filter(|field| !field.is_empty())
}

/// Chat and mail programs percent-encode links on the way.
fn field(fragment: &str, name: &str) -> Option<String> {
    let value = fields(fragment).find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}

fn spec(text: &str) -> Result<Spec, String> {
    let url_safe = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
    let json =
        URL_SAFE_NO_PAD.decode(url_safe).map_err(|_| "it is not base64url; copy the whole link again".to_owned())?;
    Spec::parse(json).map_err(|error| error.to_string())
}

fn lanes(text: &str) -> Vec<String> {
    let mut lanes = Vec::new();
    for lane in text.split(',').map(str::trim).filter(|lane| !lane.is_empty()).take(MOST_LANES) {
        if !lanes.iter().any(|known| known == lane) {
            lanes.push(lane.to_owned());
        }
    }
    lanes
}
