//! Buffers that grow with the input, and prefetching.
//!
//! Rust aborts the process when an allocation fails. These functions unwind instead, which the
//! Python binding turns into `MemoryError`. Call them before changing any state.

use std::hint::black_box;

use bytemuck::Zeroable;

/// Room kept free beside a large buffer, for the small ones that follow it unchecked.
const HEADROOM: usize = 4 << 20;
/// Asking about fewer bytes than this would cost more than using them.
const LARGE: usize = 256 << 10;

/// What an unwinding carries when memory ran out.
#[cfg(feature = "python")]
pub struct OutOfMemory;

#[cold]
pub fn exhausted() -> ! {
    #[cfg(feature = "python")]
    std::panic::resume_unwind(Box::new(OutOfMemory));
    #[cfg(not(feature = "python"))]
    panic!("out of memory");
}

/// Unwinds unless there is room for `len` values, for code that cannot report a failure itself.
#[inline]
pub fn require<T>(len: usize) {
    let bytes = len.saturating_mul(size_of::<T>());
    if bytes >= LARGE {
        let mut trial = Vec::<u8>::new();
        trial.try_reserve_exact(bytes.saturating_add(HEADROOM)).unwrap_or_else(|_| exhausted());
        black_box(trial);
    }
}

/// An empty vector with room for `len` values.
pub fn with_capacity<T>(len: usize) -> Vec<T> {
    require::<T>(len);
    let mut values = Vec::new();
    values.try_reserve_exact(len).unwrap_or_else(|_| exhausted());
    values
}

/// Makes room for `more` values, doubling as a vector does.
#[inline(always)]
pub fn reserve<T>(values: &mut Vec<T>, more: usize) {
    if values.capacity() - values.len() < more {
        require::<T>(more.max(values.len()));
        values.try_reserve(more).unwrap_or_else(|_| exhausted());
    }
}

/// [`Iterator::collect`] into a vector.
pub fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut values = with_capacity(items.len());
    values.extend(items);
    values
}

/// A zeroed vector. On Linux a large one asks for huge pages, as NumPy does for its arrays:
/// faulting in small pages would otherwise take as long as sorting them.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    require::<T>(len);
    let values = bytemuck::try_zeroed_vec::<T>(len).unwrap_or_else(|()| exhausted());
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

/// Asks for all of a value to be brought into the cache, on processors where we know how. An index
/// out of range does no harm.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = values.as_ptr().wrapping_add(index).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
    let _ = (values, index);
}
