//! Refuses a run that cannot fit, before it allocates.

use crate::EngineError;

/// Compares a run's need with the `room` that `device` has, both in bytes.
///
/// `need` gives the bytes at any batch size, and never falls as that grows. `device` starts a sentence, as "The GPU" does.
#[doc(hidden)]
pub fn check_memory(
    device: &str,
    room: u64,
    batch_size: usize,
    need: impl Fn(usize) -> u64,
) -> Result<(), EngineError> {
    if need(batch_size) <= room {
        return Ok(());
    }
    let mut fitting = 0;
    let mut too_large = batch_size;
    while too_large - fitting > 1 {
        let middle = fitting.midpoint(too_large);
        if need(middle) <= room { fitting = middle } else { too_large = middle }
    }
    let cure = match fitting {
        0 => "Not even a batch of 1 would fit. Use a smaller net, smaller images or another device.".into(),
        _ => format!("Use a `batch_size` of {fitting} or less, a smaller net or another device."),
    };
    Err(EngineError::lack_of_memory(format!(
        "A batch of {batch_size} needs {} of memory. {device} has room for {}. {cure}",
        amount(need(batch_size)),
        amount(room)
    )))
}

fn amount(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mebibytes if mebibytes < 1024.0 => format!("{mebibytes:.0} MiB"),
        mebibytes => format!("{:.1} GiB", mebibytes / 1024.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_need_the_room_and_the_largest_batch() {
        let check = |room: u64| check_memory("The card", room << 20, 32, |batch| (300 + 100 * batch as u64) << 20);
        assert!(check(3500).is_ok());
        assert_eq!(
            check(1000).unwrap_err().to_string(),
            "A batch of 32 needs 3.4 GiB of memory. The card has room for 1000 MiB. \
             Use a `batch_size` of 7 or less, a smaller net or another device."
        );
        assert!(check(3499).unwrap_err().to_string().contains("of 31 or less"));
        assert!(check(399).unwrap_err().to_string().contains("Not even a batch of 1"));
    }
}
