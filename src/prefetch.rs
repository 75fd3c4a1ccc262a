//! Asks the processor for memory that will be read soon.

/// Only a hint, and nothing at all on other processors than x86-64.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads and writes nothing that a program can see, and never faults, whatever the
    // address. Every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_address_is_harmless() {
        let value = [7_u8];
        for address in [std::ptr::null(), value.as_ptr(), value.as_ptr().wrapping_add(usize::MAX / 2)] {
            prefetch(address);
        }
        assert_eq!(value, [7]);
    }
}
