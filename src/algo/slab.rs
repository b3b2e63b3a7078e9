//! Vectors for the large arrays of a sorted set, which are read at random, and for the buffers in which
//! a set is loaded and checkpointed.
//!
//! On Linux a vector of 4 MiB or more gets its own memory mapping, on huge pages if the system
//! allows. With small pages nearly every read would miss the TLB as well as the cache. Vectors from
//! 512 KiB are mapped too, because the global allocator would hold on to the blocks that a growing
//! set or a finished job leaves behind.

pub(crate) type Slab<T> = allocator_api2::vec::Vec<T, HugePageAllocator>;

pub(crate) fn with_capacity<T>(capacity: usize) -> Slab<T> {
    Slab::with_capacity_in(capacity, HugePageAllocator)
}

/// The bytes of memory that `slab` takes. Spare capacity counts only up to 64 KiB, because the
/// untouched pages of a large vector take none.
pub(super) fn heap_size<T>(slab: &Slab<T>) -> usize {
    size_of_val(&slab[..]) + ((slab.capacity() - slab.len()) * size_of::<T>()).min(64 << 10)
}

#[cfg(not(target_os = "linux"))]
use allocator_api2::alloc::Global as HugePageAllocator;
#[cfg(target_os = "linux")]
use huge::HugePageAllocator;

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod huge {
    use std::alloc::Layout;
    use std::ptr::{self, NonNull};

    use allocator_api2::alloc::{AllocError, Allocator, Global};

    const HUGE_PAGE: usize = 2 << 20;
    const MIN_MAPPED_LEN: usize = 512 << 10;
    const MIN_HUGE_LEN: usize = 2 * HUGE_PAGE;

    #[derive(Clone, Copy)]
    pub(crate) struct HugePageAllocator;

    /// The length of the mapping for `layout`, or `None` if the global allocator serves it. A large
    /// one is rounded up to whole huge pages, which makes Linux align it to them.
    fn mapped_len(layout: Layout) -> Option<usize> {
        let size = layout.size();
        let is_aligned = layout.align() <= 4096;
        let unit = if size >= MIN_HUGE_LEN { HUGE_PAGE } else { 1 };
        (size >= MIN_MAPPED_LEN && is_aligned).then(|| size.next_multiple_of(unit))
    }

    // SAFETY: a block is either `Global`'s or a private mapping that lives until `deallocate`. The
    // size that is returned is the size asked for, so `deallocate` gets that same layout, and
    // tells the two kinds apart as `allocate` did.
    unsafe impl Allocator for HugePageAllocator {
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            let Some(len) = mapped_len(layout) else { return Global.allocate(layout) };
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: a new anonymous mapping, at an address that the system chooses.
            let start = unsafe { libc::mmap(ptr::null_mut(), len, access, kind, -1, 0) };
            if start == libc::MAP_FAILED {
                return Err(AllocError);
            }
            if len >= MIN_HUGE_LEN {
                // SAFETY: advice on the mapping just made. If it is refused, the pages are small.
                unsafe { libc::madvise(start, len, libc::MADV_HUGEPAGE) };
            }
            NonNull::new(ptr::slice_from_raw_parts_mut(start.cast(), layout.size()))
                .ok_or(AllocError)
        }

        unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller gives back a block from `allocate`, with its layout.
            unsafe {
                match mapped_len(layout) {
                    Some(len) => _ = libc::munmap(start.as_ptr().cast(), len),
                    None => Global.deallocate(start, layout),
                }
            }
        }
    }
}
