//! How participants find the room: the machine's addresses, and the QR code.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use derby_protocol::room::Desk;
use qrcode::{Color, EcLevel, QrCode};

/// How the interfaces of containers, virtual machines and VPNs start, on the three systems. A room is seldom on one.
const VIRTUAL: [&str; 12] =
    ["docker", "br-", "veth", "virbr", "vmnet", "vmware", "vbox", "tun", "utun", "tailscale", "wg", "zt"];

/// The addresses by which participants may reach the agent.
pub(crate) struct Addresses {
    listening: SocketAddr,
    /// The address that `--public-url` gave.
    public: Option<String>,
    /// Each address with its interface, the likeliest first. There is at least one.
    all: Vec<(String, String)>,
}

impl Addresses {
    pub(crate) fn new(listening: SocketAddr, public: Option<String>) -> Self {
        let mut addresses = Self { listening, public, all: Vec::new() };
        addresses.refresh();
        addresses
    }

    pub(super) fn refresh(&mut self) {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        let found = likeliest(self.listening.ip(), interfaces.map(|found| (found.ip(), found.name)).collect());
        let found = found
            .into_iter()
            .map(|(ip, name)| (format!("http://{}/", SocketAddr::new(ip, self.listening.port())), name));
        self.all = self.public.iter().map(|url| (url.clone(), "--public-url".into())).chain(found).collect();
    }

    pub(super) fn all(&self) -> &[(String, String)] {
        &self.all
    }

    /// Returns the teacher's choice, as long as the machine has it.
    pub(super) fn choose(&self, wanted: Option<&String>) -> String {
        self.all.iter().find(|(address, _)| Some(address) == wanted).unwrap_or(&self.all[0]).0.clone()
    }
}

/// Sorts the addresses by how likely a participant is to reach them. Nobody types an IPv6 address, so those are offered
/// only to who binds one.
fn likeliest(bound: IpAddr, mut found: Vec<(IpAddr, String)>) -> Vec<(IpAddr, String)> {
    found.retain(|(ip, _)| !ip.is_loopback() && if bound.is_unspecified() { ip.is_ipv4() } else { *ip == bound });
    found.sort_by_key(|(ip, name)| {
        let is_virtual = VIRTUAL.iter().any(|start| name.to_lowercase().starts_with(start));
        (is_virtual, !matches!(ip, IpAddr::V4(ip) if ip.is_private()))
    });
    if found.is_empty() {
        let ip = if bound.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { bound };
        found.push((ip, if ip.is_loopback() { "this machine only" } else { "--bind" }.into()));
    }
    found
}

/// Returns the QR code of the room's address with its join code.
pub(crate) fn qr_code(desk: &Desk) -> Option<QrCode> {
    QrCode::with_error_correction_level(format!("{}#code={}", desk.address, desk.code), EcLevel::L).ok()
}

pub(super) fn qr_rows(desk: &Desk) -> Vec<String> {
    let Some(code) = qr_code(desk) else { return Vec::new() };
    code.to_colors()
        .chunks(code.width())
        .map(|row| row.iter().map(|&module| if module == Color::Dark { '1' } else { '0' }).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wifi_comes_before_containers_and_vpns() {
        let found = [
            ("127.0.0.1", "lo"),
            ("172.17.0.1", "docker0"),
            ("fe80::1", "wlan0"),
            ("203.0.113.9", "eth0"),
            ("192.168.1.5", "wlan0"),
        ];
        let names = |bound: &str, count: usize| {
            let found = found[..count].iter().map(|(ip, name)| (ip.parse().unwrap(), name.to_string())).collect();
            likeliest(bound.parse().unwrap(), found).into_iter().map(|(_, name)| name).collect::<Vec<_>>()
        };
        assert_eq!(names("0.0.0.0", 5), ["wlan0", "eth0", "docker0"]);
        assert_eq!(names("203.0.113.9", 5), ["eth0"]);
        assert_eq!(names("0.0.0.0", 1), ["this machine only"]);
    }
}
