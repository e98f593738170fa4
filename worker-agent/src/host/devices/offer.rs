//! The list of devices that a machine offers, and the look-up of an ID in such a list.

use derby_protocol::{Device, Precision, SelectError};

use super::kind::DeviceKind;
use super::survey::{Finding, ProbeSettings, survey};
use crate::host::error::BadInput;
use crate::host::{certificates, machine};

/// Looks for every kind of device, and returns those that can train.
pub(crate) fn all(settings: &ProbeSettings) -> Vec<Device> {
    offered(&survey(&DeviceKind::ALL, settings))
}

/// Lists the usable devices, the best first. Then come, for each kind that has several, all of them as one device.
pub(crate) fn offered(findings: &[Finding]) -> Vec<Device> {
    let mut devices: Vec<_> = findings.iter().flat_map(Finding::usable).collect();
    devices.sort_by_key(|device| device.software);
    let groups = findings.iter().filter_map(|finding| {
        let indices = if finding.kind == DeviceKind::TorchCpu {
            (0..machine::cores().get().min(2)).collect()
        } else {
            finding.usable_indices()
        };
        Device::select(&devices, &group_id(finding.kind.stem(), &indices)).ok().filter(|_| indices.len() > 1)
    });
    let mut all = [devices.clone(), groups.collect()].concat();
    all.iter_mut().for_each(certificates::label);
    all
}

/// Returns the ID of several devices that train together, such as `cuda:0+1`.
pub(crate) fn group_id(stem: &str, indices: &[usize]) -> String {
    format!("{stem}:{}", indices.iter().map(usize::to_string).collect::<Vec<_>>().join("+"))
}

/// Finds the device that `id` names among those on offer. `auto` is the first that has the precision.
pub(crate) fn find(devices: &[Device], id: &str) -> Result<Device, BadInput> {
    let (plain, precision) = Precision::split(id);
    if plain == "auto" && !devices.is_empty() {
        return Ok(each_at(devices, precision)?.remove(0));
    }
    Device::select(devices, id).map_err(|error| {
        let ids: Vec<_> = devices.iter().map(|device| device.id.as_str()).collect();
        // A bare kind is named as it was typed.
        let error = if matches!(error, SelectError::Missing(_)) && !id.contains(':') {
            SelectError::Missing(id.into())
        } else {
            error
        };
        BadInput(match error {
            SelectError::Missing(_) if ids.is_empty() => format!("{error}; none is on offer until a node joins"),
            SelectError::Missing(_) => format!("{error}; use {} or auto", ids.join(", ")),
            _ => error.to_string(),
        })
    })
}

/// Returns each of these devices that has a precision, in that precision. If none has it, the error says why.
pub(crate) fn each_at<'a>(
    devices: impl IntoIterator<Item = &'a Device>,
    precision: Precision,
) -> Result<Vec<Device>, BadInput> {
    let mut devices: Vec<_> = devices.into_iter().collect();
    let found: Vec<_> = devices.iter().filter_map(|device| device.at(precision).ok()).collect();
    // The refusal of one of PyTorch's devices says most.
    devices.sort_by_key(|device| device.engine != "pytorch");
    match devices.first().filter(|_| found.is_empty()).and_then(|device| device.at(precision).err()) {
        Some(error) => Err(BadInput(format!("no device there has {precision}: {error}"))),
        None => Ok(found),
    }
}
