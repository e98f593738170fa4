//! The URL's fragment: `#spec=<base64url of the JSON>&lanes=browser/cpu,agent/cpu`. It is not a query string: `+` is a plus.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use derby_protocol::catalogue::Part;
use derby_spec::Spec;
use percent_encoding::percent_decode_str;

use crate::shell::{Locks, Tab};

/// The most lanes that are read from a link.
const MOST_LANES: usize = 256;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Link {
    /// The fragment as it stays in the address bar, apart from the view.
    pub text: String,
    pub spec: Option<Result<Spec, String>>,
    pub lanes: Option<Vec<String>>,
    pub token: Option<String>,
    pub lesson: Option<String>,
    pub view: Option<Tab>,
    pub locks: Locks,
    /// A workshop's join code.
    pub code: Option<String>,
    /// A participant's identity, on its way between the room's http and https.
    pub seat: Option<String>,
    /// The participant's work as JSON, on the same way.
    pub work: Option<String>,
    /// The number of the teacher's assignment that the spec comes from.
    pub sent: Option<usize>,
    pub gpu_failed: bool,
}

impl Link {
    pub(crate) fn parse(fragment: &str) -> Self {
        let parts = |name| {
            let names = lanes(&field(fragment, name).unwrap_or_default().to_lowercase());
            names.into_iter().filter_map(|name| serde_json::from_value(name.into()).ok()).collect()
        };
        let code = field(fragment, "code");
        let work = field(fragment, "work").filter(|_| code.is_some());
        Self {
            text: without_token(fragment),
            work: work.and_then(|text| String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()),
            lesson: field(fragment, "lesson"),
            view: field(fragment, "view")
                .and_then(|name| Tab::ALL.into_iter().find(|tab| tab.title().eq_ignore_ascii_case(&name))),
            locks: Locks { locked: parts("lock"), hidden: parts("hide") },
            seat: field(fragment, "seat").filter(|_| code.is_some()),
            code,
            sent: field(fragment, "sent").and_then(|number| number.parse().ok()),
            gpu_failed: field(fragment, "gpu").is_some_and(|news| news == "failed"),
            spec: field(fragment, "spec").map(|text| spec(&text)),
            lanes: field(fragment, "lanes").map(|text| lanes(&text)),
            token: field(fragment, "token"),
        }
    }
}

pub(crate) fn write(
    spec: Option<&Spec>,
    lanes: Option<&[String]>,
    lesson: Option<&str>,
    locks: &Locks,
    sent: Option<usize>,
) -> String {
    let spec = spec.map(|spec| format!("spec={}", URL_SAFE_NO_PAD.encode(spec.to_json())));
    let lanes = lanes.map(|lanes| format!("lanes={}", lanes.join(",")));
    let parts = |name: &str, parts: &[Part]| {
        let names = parts.iter().map(|part| format!("{part:?}").to_lowercase());
        names.reduce(|all, name| format!("{all},{name}")).map(|names| format!("{name}={names}"))
    };
    let lesson = lesson.map(|id| format!("lesson={id}"));
    let sent = sent.map(|number| format!("sent={number}"));
    [spec, lanes, lesson, parts("lock", &locks.locked), parts("hide", &locks.hidden), sent]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("&")
}

/// Adds the view to a fragment, unless it is the first.
pub(crate) fn with_view(fragment: &str, tab: Tab) -> String {
    let view = (tab != Tab::Race).then(|| format!("view={}", tab.title().to_lowercase()));
    fields(fragment).chain(view.as_deref()).collect::<Vec<_>>().join("&")
}

/// Returns the field that carries a participant's work to another origin.
pub(super) fn work(json: &str) -> String {
    format!("work={}", URL_SAFE_NO_PAD.encode(json))
}

/// Returns a fragment without the view, and without the secrets and the news, which must not stay in the address bar.
pub(crate) fn without_token(fragment: &str) -> String {
    fields(fragment)
        .filter(|field| {
            !["token=", "fingerprint=", "seat=", "work=", "gpu=", "view="].iter().any(|name| field.starts_with(name))
        })
        .collect::<Vec<_>>()
        .join("&")
}

fn fields(fragment: &str) -> impl Iterator<Item = &str> {
    fragment.trim_start_matches('#').split('&').filter(|field| !field.is_empty())
}

/// Returns a field's value. It is percent-decoded, since chat and mail programs encode links on the way.
fn field(fragment: &str, name: &str) -> Option<String> {
    let value = fields(fragment).find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}

fn spec(text: &str) -> Result<Spec, String> {
    let url_safe = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
    let json =
        URL_SAFE_NO_PAD.decode(url_safe).map_err(|_| "it is not base64url; copy the whole link again".to_owned())?;
    Spec::read(json).map_err(|error| error.to_string())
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
