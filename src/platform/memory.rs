//! Page faults are a third of a link's time, so memory is asked for in as few of them as possible.

/// Asks for pages that are about to be written, which is faster than faulting them in one by one.
pub fn prefault(memory: &memmap2::MmapMut, range: std::ops::Range<usize>) {
    // It is only a hint, which older kernels do not know.
    #[cfg(target_os = "linux")]
    let _ = memory.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
    #[cfg(not(target_os = "linux"))]
    let _ = (memory, range);
}

/// Lets the heap grow in huge pages once it is past the size of a small link, which they would only
/// slow down. It changes the whole process, so the library leaves it to the program.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the C library's allocator has no safe interface")]
pub fn favour_huge_pages() {
    const SMALL_LINK: usize = 1 << 20;
    const RESERVE: usize = 64 << 20;
    const LARGEST_FROM_HEAP: libc::c_int = 32 << 20;
    const PAGE: usize = 64 << 10;
    // SAFETY: the settings and the advice change how pages are supplied, never what they hold. The
    // block is freed once, and only makes the allocator extend the heap by the reserve.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_FROM_HEAP);
        libc::mallopt(libc::M_TOP_PAD, RESERVE as libc::c_int);
        let block = std::hint::black_box(libc::malloc(SMALL_LINK));
        if !block.is_null() {
            let start = block.map_addr(|address| (address + SMALL_LINK).next_multiple_of(PAGE));
            libc::madvise(start, RESERVE - SMALL_LINK, libc::MADV_HUGEPAGE);
            libc::free(block);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn favour_huge_pages() {}
