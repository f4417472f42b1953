//! Large zeroed buffers, and prefetching.

use bytemuck::Zeroable;

/// A zeroed vector. On Linux a large one asks for huge pages, as NumPy does for its arrays:
/// faulting in small pages would otherwise take as long as sorting them.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let values = bytemuck::zeroed_vec::<T>(len);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let range = values.as_ptr_range();
        let start = (range.start as usize).next_multiple_of(HUGE_PAGE);
        if let Some(bytes @ HUGE_PAGE..) = (range.end as usize).checked_sub(start) {
            // SAFETY: the range starts inside `values`, and this advice never changes contents.
            unsafe { libc::madvise(start as *mut libc::c_void, bytes, libc::MADV_HUGEPAGE) };
        }
    }
    values
}

/// Asks for all of a value to be brought into the cache, on processors where we know how.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
    let _ = value;
}
