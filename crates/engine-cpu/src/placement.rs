//! Keeps a helper off the leader's core.
//!
//! In a virtual machine, Linux often wakes a thread on its waker's core though another is idle, and takes some 50 ms to part
//! them. That is a quarter of a short race. Elsewhere than on Linux, these functions do nothing.
#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "system calls"))]

/// Returns the number of the core that this thread is on, if the system tells.
pub(crate) fn core() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no arguments, and only reads.
    return usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// Moves this thread to any other core that it may use. It is free to come back at once.
#[cfg(target_os = "linux")]
pub(crate) fn leave(core: usize) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: zeros are an empty set, each call gets a whole set with its size, and `core` lies within it.
    unsafe {
        let mut allowed = std::mem::zeroed();
        if core < 8 * SIZE && libc::sched_getaffinity(0, SIZE, &mut allowed) == 0 {
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            libc::sched_setaffinity(0, SIZE, &others);
            libc::sched_setaffinity(0, SIZE, &allowed);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn leave(_core: usize) {}
