use std::ops::{Deref, DerefMut};

use derby_training::EngineError;

/// Floats in a cache line.
pub(crate) const LINE: usize = 16;

/// Floats that start on a cache line, so that no vector straddles two and no two threads share one.
pub(crate) struct Buffer {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// Zeros. The length is 64 bits wide so that a product of sizes cannot wrap on wasm.
    pub(crate) fn new(len: u64) -> Result<Self, EngineError> {
        let mut storage = Vec::new();
        let padded = usize::try_from(len.saturating_add(2 * LINE as u64))
            .ok()
            .filter(|&padded| storage.try_reserve_exact(padded).is_ok());
        let padded =
            padded.ok_or_else(|| EngineError::new("Out of memory. Use a smaller net or a smaller `batch_size`."))?;
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(storage.spare_capacity_mut());
        storage.resize(padded, 0.0);
        let start = storage.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        Ok(Self { storage, start, len: len as usize })
    }
}

/// A large net streams through so much memory that looking up its small pages would cost several percent.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "a system call")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the pages lie within `memory`, and the advice changes none of their contents. A refusal does no harm.
        unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..][..self.len]
    }
}
